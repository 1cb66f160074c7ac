// The llama.cpp sampler against the real library. It takes a GGUF file, and reads only its tokens.

#include "check.h"
#include "maskwright_llama.h"

static const struct llama_vocab *vocab;

static llama_token token(const char *text) {
    llama_token id;
    CHECK(llama_tokenize(vocab, text, (int32_t)strlen(text), &id, 1, false, false) == 1);
    return id;
}

// Offers only a few tokens, as an earlier sampler would, so that no index is an id.
static bool allows_only(struct llama_sampler *sampler, llama_token wanted) {
    llama_token_data data[] = {
        {token("b"), 1, 0}, {llama_vocab_eos(vocab), 1, 0}, {token("a"), 1, 0}, {token("c"), 1, 0},
    };
    llama_token_data_array options = {data, 4, -1, true};
    llama_sampler_apply(sampler, &options);
    bool is_right = !options.sorted;
    for (int index = 0; index < 4; index++) {
        is_right &= data[index].logit == (data[index].id == wanted ? 1 : -INFINITY);
    }
    return is_right;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    struct llama_model_params parameters = llama_model_default_params();
    parameters.vocab_only = true;
    struct llama_model *model = llama_model_load_from_file(argv[1], parameters);
    CHECK(model != NULL);
    vocab = llama_model_get_vocab(model);

    mw_vocabulary *vocabulary;
    mw_grammar *grammar;
    mw_matcher *matcher;
    OK(mw_llama_vocabulary(vocab, &vocabulary));
    OK(mw_grammar_regex(TEXT("ab"), &grammar));
    OK(mw_matcher_new(vocabulary, grammar, 0, &matcher));
    struct llama_sampler *sampler = mw_llama_sampler(vocab, matcher);
    CHECK(allows_only(sampler, token("a")));
    llama_sampler_accept(sampler, token("a"));

    struct llama_sampler *clone = llama_sampler_clone(sampler);
    llama_sampler_accept(sampler, token("c"));
    CHECK(mw_llama_sampler_status(sampler) == MW_ERROR_TOKEN_REFUSED);
    CHECK(allows_only(sampler, llama_vocab_eos(vocab)));
    llama_sampler_reset(sampler);
    CHECK(allows_only(sampler, token("a")));
    llama_sampler_free(sampler);

    CHECK(allows_only(clone, token("b")));
    llama_sampler_accept(clone, token("b"));
    CHECK(allows_only(clone, llama_vocab_eos(vocab)));
    OK(mw_llama_sampler_status(clone));
    llama_sampler_free(clone);
    mw_grammar_free(grammar);
    mw_vocabulary_free(vocabulary);
    llama_model_free(model);
    return 0;
}
