// Maskwright: token masks that hold a language model to a JSON Schema, regex or grammar.
//
// - A function that can fail returns an mw_status, and mw_last_error() gives the message.
// - Text is UTF-8 with a length, and is copied. A pointer must be valid for the length given with
//   it, and may be null if that is 0. Any other null pointer is MW_ERROR_ARGUMENT.
// - Objects may be freed in any order, and freeing null does nothing.
// - Threads may share a vocabulary or a grammar. A matcher is for one thread at a time.

#ifndef MASKWRIGHT_H
#define MASKWRIGHT_H

// Generated. To update: MASKWRIGHT_UPDATE_HEADER=1 cargo test -p maskwright-c

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call went. Later versions may add errors.
typedef enum {
  MW_OK = 0,
  // The source is not well-formed JSON, regex or grammar text.
  MW_ERROR_SYNTAX = 1,
  // The source parses, but is not a meaningful schema or grammar.
  MW_ERROR_INVALID = 2,
  // A constraint cannot be enforced.
  MW_ERROR_UNSUPPORTED = 3,
  // No text satisfies the grammar.
  MW_ERROR_UNSATISFIABLE = 4,
  // A reference leads nowhere.
  MW_ERROR_UNRESOLVED_REFERENCE = 5,
  // A limit on size or work was reached.
  MW_ERROR_LIMIT = 6,
  // The vocabulary is malformed, or cannot spell what the grammar needs.
  MW_ERROR_VOCABULARY = 7,
  // No output is known to fit in `max_tokens`.
  MW_ERROR_BUDGET = 8,
  // An argument is null or out of range.
  MW_ERROR_ARGUMENT = 9,
  // The grammar does not allow the token here.
  MW_ERROR_TOKEN_REFUSED = 10,
  // A fault in this library. Free the matcher that was involved.
  MW_ERROR_INTERNAL = 11,
} mw_status;

// What an event reports, and so what its `text` is.
typedef enum {
  // A piece of the thought.
  MW_EVENT_THOUGHT = 0,
  // A piece of the text for the user.
  MW_EVENT_TEXT = 1,
  // The name of the tool.
  MW_EVENT_CALL_START = 2,
  // A piece of the arguments. In every format, a call's pieces add up to a JSON object.
  MW_EVENT_ARGUMENTS = 3,
  // The call is whole. There is no text.
  MW_EVENT_CALL_END = 4,
  // The raw text of a call that started, but was cut off or malformed. Do not run that call.
  MW_EVENT_BROKEN_CALL = 5,
} mw_event_kind;

// The texts that an output may be. It knows no vocabulary.
typedef struct mw_grammar mw_grammar;

// Follows one output, and says which tokens may come next.
typedef struct mw_matcher mw_matcher;

// The options and limits of a grammar.
typedef struct mw_options mw_options;

// Splits one reply into its thought, its text and its calls, while it is being written.
typedef struct mw_parser mw_parser;

// The tools that a turn may call, and how calls are written.
typedef struct mw_tools mw_tools;

// The bytes of every token of a model. Make it once and share it: it holds the mask cache.
typedef struct mw_vocabulary mw_vocabulary;

// UTF-8 text.
typedef struct {
  const char *start;
  size_t length;
} mw_text;

// One step of a reply. Its texts are whole UTF-8 characters, and are not NUL-terminated.
typedef struct {
  mw_event_kind kind;
  // Which call it is about, counted from 0.
  size_t call;
  mw_text text;
  // The call's id, at its start or its end, if the format has one. Otherwise it is empty.
  mw_text id;
} mw_event;

// One token of a vocabulary.
typedef struct {
  // A text token's bytes, which need not be whole characters, or a special token's name.
  const char *bytes;
  size_t length;
  // It is never text.
  bool is_special;
  // It ends an output. At least one token must.
  bool is_end;
} mw_token;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Compiles a constraint of any kind under any options and limits. Null options are the defaults.
//
// `kind` is NUL-terminated: `json_schema`, `regex`, `gbnf`, `lark`, `gbnf_or_lark` or
// `structural_tag`, which each take one text, or `choice`, which takes any number. `gbnf_or_lark`
// is for an API that takes both in one field, and reads Lark as llguidance does by default.
mw_status mw_grammar_new(const char *kind,
                         const mw_text *texts,
                         size_t count,
                         const mw_options *options,
                         mw_grammar **out);

// Compiles a JSON Schema. Null options are the defaults.
mw_status mw_grammar_json_schema(const char *source,
                                 size_t length,
                                 const mw_options *options,
                                 mw_grammar **out);

// Compiles a structural tag, given as JSON. The options are for the schemas in it, and may be null.
mw_status mw_grammar_structural_tag(const char *source,
                                    size_t length,
                                    const mw_options *options,
                                    mw_grammar **out);

// Compiles a regex that must match the whole output.
mw_status mw_grammar_regex(const char *source, size_t length, mw_grammar **out);

// Compiles a grammar in llama.cpp's GBNF.
mw_status mw_grammar_gbnf(const char *source, size_t length, mw_grammar **out);

// Compiles a Lark grammar.
mw_status mw_grammar_lark(const char *source, size_t length, mw_grammar **out);

// Makes the grammar of exactly these texts.
mw_status mw_grammar_choice(const mw_text *texts, size_t count, mw_grammar **out);

// Something in the source that was ignored or dropped, or null once `index` is past the last.
// The text lives as long as the grammar.
const char *mw_grammar_warning(const mw_grammar *grammar, size_t index);

// Frees a grammar.
void mw_grammar_free(mw_grammar *grammar);

// Starts an output. A `max_tokens` of 0 is no limit. With any other, the output is closed validly
// within so many tokens, its end token included, and may then have lost or invented data.
mw_status mw_matcher_new(const mw_vocabulary *vocabulary,
                         const mw_grammar *grammar,
                         size_t max_tokens,
                         mw_matcher **out);

// Like `mw_matcher_new`, for a request with its own stop tokens. They end this output in place of
// the vocabulary's, and are never allowed as text.
mw_status mw_matcher_new_with_end_tokens(const mw_vocabulary *vocabulary,
                                         const mw_grammar *grammar,
                                         size_t max_tokens,
                                         const uint32_t *end_tokens,
                                         size_t end_token_count,
                                         mw_matcher **out);

// Makes an independent matcher at the same place. It costs the same at any length.
mw_status mw_matcher_fork(const mw_matcher *matcher, mw_matcher **out);

// Writes the next mask: bit `t & 31` of word `t >> 5` is 1 if token `t` may come next. Words
// beyond `mw_vocabulary_mask_words` are zeroed, and after an error they all are.
mw_status mw_matcher_fill_bitmask(mw_matcher *matcher, uint32_t *mask, size_t words);

// Writes the mask that there would be with no `max_tokens`. Draw from it, and offer the token to
// `mw_matcher_accept_token`. Only the limit can refuse it. If it does, draw again from
// `mw_matcher_fill_bitmask`, and report that the output was closed early.
mw_status mw_matcher_fill_bitmask_without_budget(const mw_matcher *matcher,
                                                 uint32_t *mask,
                                                 size_t words);

// Appends a token. If the mask does not allow it, nothing changes and the status is
// `MW_ERROR_TOKEN_REFUSED`.
mw_status mw_matcher_accept_token(mw_matcher *matcher, uint32_t token);

// Counts how many of the tokens, from the first on, would be accepted.
mw_status mw_matcher_validate_tokens(const mw_matcher *matcher,
                                     const uint32_t *tokens,
                                     size_t count,
                                     size_t *valid);

// Takes back the last `count` tokens, end tokens included.
mw_status mw_matcher_rollback(mw_matcher *matcher, size_t count);

// Writes up to `capacity` of the tokens that the grammar forces next, and their number. The text
// is split into the longest tokens first, which may not be how the model's tokeniser splits it.
mw_status mw_matcher_forced_tokens(const mw_matcher *matcher,
                                   uint32_t *tokens,
                                   size_t capacity,
                                   size_t *count);

// Calls `visit` for each rule that a Lark grammar marks `capture`, in the order in which they
// ended. Its texts are valid during that call. This reads the output again, so do not use it at
// every step.
mw_status mw_matcher_captures(const mw_matcher *matcher,
                              void (*visit)(void *context, mw_text name, mw_text text),
                              void *context);

// Whether an end token may follow.
bool mw_matcher_is_complete(const mw_matcher *matcher);

// Whether an end token was accepted.
bool mw_matcher_is_finished(const mw_matcher *matcher);

// Whether `max_tokens` may remove a token from the next mask.
bool mw_matcher_is_near_limit(const mw_matcher *matcher);

// Whether `max_tokens` has removed a token from a mask of this output, wanted by the model or not.
bool mw_matcher_budget_shaped(const mw_matcher *matcher);

// Frees a matcher.
void mw_matcher_free(mw_matcher *matcher);

// Makes the default options.
mw_status mw_options_new(mw_options **out);

// Sets an option or a limit from two NUL-terminated strings, such as `whitespace` and `compact`,
// `lenient` and `true`, or `compile_work` and `20000000`. The names are those of
// `docs/json-schema.md` and `docs/limits.md`. After an error nothing has changed.
mw_status mw_options_set(mw_options *options, const char *name, const char *value);

// Supplies the schema that `$ref` may name by the NUL-terminated `uri`, or the grammar that Lark's
// `%import` may. Nothing is ever fetched.
mw_status mw_options_add_resource(mw_options *options,
                                  const char *uri,
                                  const char *schema,
                                  size_t length);

// Frees options.
void mw_options_free(mw_options *options);

// Makes a parser for one reply of this turn.
mw_status mw_parser_new(const mw_tools *tools, mw_parser **out);

// Reads the reply's next bytes, which may end inside a character. Give a special token as its
// name, and leave the end token out.
mw_status mw_parser_push(mw_parser *parser, const char *bytes, size_t length);

// Says that the reply is over, so that whatever was held back becomes events.
mw_status mw_parser_finish(mw_parser *parser);

// Takes the next event, or returns false if none is waiting. The event's texts are valid until
// this is called again or the parser is freed.
bool mw_parser_next(mw_parser *parser, mw_event *event);

// Frees a parser.
void mw_parser_free(mw_parser *parser);

// The place and cause of this thread's last error. It is valid until the thread's next error.
const char *mw_last_error(void);

// Takes a JSON list of tool definitions. `format` is NUL-terminated: a preset's name, such as
// `hermes`, or a format as JSON. The options are for the tools' schemas, and may be null.
mw_status mw_tools_new(const char *definitions,
                       size_t length,
                       const char *format,
                       const mw_options *options,
                       mw_tools **out);

// Changes the turn, given two NUL-terminated strings.
//
// - `choice`: `auto` (the default), `required`, `none`, or any OpenAI `tool_choice` as JSON
// - `parallel`: `true` (the default) or `false`
// - `thinking`: `required`, `optional`, or `opened` if the prompt has started the thought
mw_status mw_tools_set(mw_tools *tools, const char *name, const char *value);

// Makes the turn either calls or a text of this grammar, with no free text.
mw_status mw_tools_set_answer(mw_tools *tools, const mw_grammar *answer);

// Compiles the grammar of the turn.
mw_status mw_grammar_tools(const mw_tools *tools, mw_grammar **out);

// Frees tools.
void mw_tools_free(mw_tools *tools);

// Makes a vocabulary from its tokens, in the order of their ids. `size` is the width of the
// logits, or 0 if that is the number of tokens.
mw_status mw_vocabulary_from_tokens(const mw_token *tokens,
                                    size_t count,
                                    size_t size,
                                    mw_vocabulary **out);

// Makes a vocabulary from the text of a Hugging Face `tokenizer.json`. `size` is as above.
mw_status mw_vocabulary_from_tokenizer_json(const char *json,
                                            size_t length,
                                            const uint32_t *end_tokens,
                                            size_t end_token_count,
                                            size_t size,
                                            mw_vocabulary **out);

// Makes a vocabulary of the same tokens, whose cache has the `cache_bytes` of these options.
mw_status mw_vocabulary_with_limits(const mw_vocabulary *vocabulary,
                                    const mw_options *options,
                                    mw_vocabulary **out);

// The number of 32-bit words in one mask; 0 for null.
size_t mw_vocabulary_mask_words(const mw_vocabulary *vocabulary);

// Frees a vocabulary.
void mw_vocabulary_free(mw_vocabulary *vocabulary);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* MASKWRIGHT_H */
