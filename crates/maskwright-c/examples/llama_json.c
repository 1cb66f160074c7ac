// Has a GGUF model answer a prompt in JSON that follows a schema, through llama.cpp.
//
//     llama_json MODEL.gguf SCHEMA PROMPT

#include <stdio.h>
#include <string.h>

#include "maskwright_llama.h"

enum { MAX_TOKENS = 128, MAX_PROMPT_TOKENS = 1024 };

static void require(bool condition, const char *otherwise) {
    if (condition) return;
    fprintf(stderr, "error: %s\n", otherwise);
    exit(1);
}

static void check(mw_status status) { require(status == MW_OK, mw_last_error()); }

static void log_errors(enum ggml_log_level level, const char *text, void *unused) {
    (void)unused;
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

int main(int argc, char **argv) {
    require(argc == 4, "usage: llama_json MODEL.gguf SCHEMA PROMPT");
    const char *schema = argv[2], *prompt = argv[3];
    mw_grammar *grammar;
    check(mw_grammar_json_schema(schema, strlen(schema), NULL, &grammar));
    for (size_t index = 0; mw_grammar_warning(grammar, index); index++) {
        fprintf(stderr, "warning: %s\n", mw_grammar_warning(grammar, index));
    }

    llama_log_set(log_errors, NULL);
    llama_backend_init();
    struct llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
    require(model != NULL, "the model cannot be loaded");
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    struct llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = parameters.n_batch = MAX_PROMPT_TOKENS + MAX_TOKENS;
    parameters.n_threads = parameters.n_threads_batch = 1;
    struct llama_context *context = llama_init_from_model(model, parameters);
    require(context != NULL, "the context cannot be made");

    mw_vocabulary *vocabulary;
    mw_matcher *matcher;
    check(mw_llama_vocabulary(vocab, &vocabulary));
    check(mw_matcher_new(vocabulary, grammar, /* max_tokens */ 0, &matcher));
    struct llama_sampler *constraint = mw_llama_sampler(vocab, matcher);
    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(chain, constraint);
    llama_sampler_chain_add(chain, llama_sampler_init_greedy());

    llama_token tokens[MAX_PROMPT_TOKENS];
    int32_t count = llama_tokenize(vocab, prompt, (int32_t)strlen(prompt), tokens,
                                   MAX_PROMPT_TOKENS, true, false);
    require(count > 0, "the prompt is empty or too long");
    for (int written = 0;; written++, count = 1) {
        require(written < MAX_TOKENS, "the output was cut off at the token limit");
        require(llama_decode(context, llama_batch_get_one(tokens, count)) == 0, "decoding failed");
        tokens[0] = llama_sampler_sample(chain, context, -1);
        if (llama_vocab_is_eog(vocab, tokens[0])) break;
        char piece[1024];
        const int32_t length = llama_token_to_piece(vocab, tokens[0], piece, sizeof piece, 0, true);
        fwrite(piece, 1, (size_t)length, stdout);
        fflush(stdout);
    }
    putchar('\n');
    check(mw_llama_sampler_status(constraint));

    llama_sampler_free(chain);
    mw_vocabulary_free(vocabulary);
    mw_grammar_free(grammar);
    llama_free(context);
    llama_model_free(model);
    llama_backend_free();
    return 0;
}
