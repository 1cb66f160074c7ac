// A llama.cpp sampler that holds an output to a grammar. C99 or C++20.
//
// This is a header because llama.cpp's sampler interface keeps growing, so it must be compiled
// against the llama.h that you link with.

#ifndef MASKWRIGHT_LLAMA_H
#define MASKWRIGHT_LLAMA_H

#include <math.h>
#include <stdlib.h>

#include "llama.h"
#include "maskwright.h"

static inline void *mw_llama_allocate_(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) abort();  // As llama.cpp and Maskwright themselves do.
    return memory;
}

// Makes the vocabulary of a model. Every token that ends generation in llama.cpp is an end token.
static inline mw_status mw_llama_vocabulary(const struct llama_vocab *vocab, mw_vocabulary **out) {
    const llama_token count = llama_vocab_n_tokens(vocab);
    mw_token *tokens = (mw_token *)mw_llama_allocate_((size_t)count, sizeof *tokens);
    for (llama_token id = 0; id < count; id++) {
        const int32_t length = -llama_token_to_piece(vocab, id, NULL, 0, 0, true);
        char *bytes = (char *)mw_llama_allocate_((size_t)length, 1);
        llama_token_to_piece(vocab, id, bytes, length, 0, true);
        tokens[id].bytes = bytes;
        tokens[id].length = (size_t)length;
        tokens[id].is_special = (llama_vocab_get_attr(vocab, id) &
                                 (LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_UNKNOWN)) != 0;
        tokens[id].is_end = llama_vocab_is_eog(vocab, id);
    }
    const mw_status status = mw_vocabulary_from_tokens(tokens, (size_t)count, 0, out);
    for (llama_token id = 0; id < count; id++) free((void *)tokens[id].bytes);
    free(tokens);
    return status;
}

typedef struct {
    const struct llama_vocab *vocab;
    mw_matcher *matcher;
    uint32_t *mask;
    size_t words;
    size_t accepted;
    mw_status status;
} mw_llama_state_;

static inline struct llama_sampler *mw_llama_wrap_(mw_llama_state_ state);

static inline const char *mw_llama_name_(const struct llama_sampler *sampler) {
    (void)sampler;
    return "maskwright";
}

static inline void mw_llama_accept_(struct llama_sampler *sampler, llama_token token) {
    mw_llama_state_ *state = (mw_llama_state_ *)sampler->ctx;
    if (state->status != MW_OK) return;
    state->status = mw_matcher_accept_token(state->matcher, (uint32_t)token);
    if (state->status == MW_OK) state->accepted++;
}

// A sampler cannot report an error, so after one it allows only the tokens that end generation.
static inline void mw_llama_apply_(struct llama_sampler *sampler, llama_token_data_array *options) {
    mw_llama_state_ *state = (mw_llama_state_ *)sampler->ctx;
    if (state->status == MW_OK) {
        state->status = mw_matcher_fill_bitmask(state->matcher, state->mask, state->words);
    }
    for (size_t index = 0; index < options->size; index++) {
        llama_token_data *option = &options->data[index];
        const uint32_t id = (uint32_t)option->id;
        const bool is_allowed = state->status == MW_OK
                                    ? id / 32 < state->words && (state->mask[id / 32] >> id % 32 & 1)
                                    : llama_vocab_is_eog(state->vocab, option->id);
        if (!is_allowed) option->logit = -INFINITY;
    }
    options->sorted = false;
}

static inline void mw_llama_reset_(struct llama_sampler *sampler) {
    mw_llama_state_ *state = (mw_llama_state_ *)sampler->ctx;
    state->status = mw_matcher_rollback(state->matcher, state->accepted);
    state->accepted = 0;
}

static inline struct llama_sampler *mw_llama_clone_(const struct llama_sampler *sampler) {
    const mw_llama_state_ *state = (const mw_llama_state_ *)sampler->ctx;
    mw_llama_state_ copy = *state;
    const mw_status status = mw_matcher_fork(state->matcher, &copy.matcher);
    if (status != MW_OK) copy.status = status;
    return mw_llama_wrap_(copy);
}

static inline void mw_llama_free_(struct llama_sampler *sampler) {
    mw_llama_state_ *state = (mw_llama_state_ *)sampler->ctx;
    mw_matcher_free(state->matcher);
    free(state->mask);
    free(state);
}

#if defined(__GNUC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#endif
static inline struct llama_sampler *mw_llama_wrap_(mw_llama_state_ state) {
    static struct llama_sampler_i methods = {
        .name = mw_llama_name_,
        .accept = mw_llama_accept_,
        .apply = mw_llama_apply_,
        .reset = mw_llama_reset_,
        .clone = mw_llama_clone_,
        .free = mw_llama_free_,
    };
    mw_llama_state_ *owned = (mw_llama_state_ *)mw_llama_allocate_(1, sizeof *owned);
    *owned = state;
    owned->mask = (uint32_t *)mw_llama_allocate_(state.words, sizeof *owned->mask);
    return llama_sampler_init(&methods, owned);
}
#if defined(__GNUC__)
#pragma GCC diagnostic pop
#endif

// Makes a sampler that takes over `matcher`. Put it first in the chain, before anything that drops
// tokens, and have it accept only generated tokens, not the prompt's.
//
// A sampler cannot say that the token limit closed an answer early. Make the matcher with a
// `max_tokens` of 0 unless you accept such answers.
static inline struct llama_sampler *mw_llama_sampler(const struct llama_vocab *vocab,
                                                     mw_matcher *matcher) {
    const size_t words = ((size_t)llama_vocab_n_tokens(vocab) + 31) / 32;
    const mw_llama_state_ state = {vocab, matcher, NULL, words, 0, MW_OK};
    return mw_llama_wrap_(state);
}

// The sampler's first error since it was reset. Check it when an output ends.
static inline mw_status mw_llama_sampler_status(const struct llama_sampler *sampler) {
    return ((const mw_llama_state_ *)sampler->ctx)->status;
}

#endif  // MASKWRIGHT_LLAMA_H
