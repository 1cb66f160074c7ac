// The C interface as a C program sees it. `scripts/test-c` runs this under valgrind.

#include <pthread.h>

#include "check.h"
#include "maskwright.h"

// Each byte is the token with its own value.
enum { AB = 256, SPECIAL, END, COUNT, WORDS = 9 };

static mw_vocabulary *byte_vocabulary(void) {
    char bytes[256];
    mw_token tokens[COUNT] = {
        [AB] = {"ab", 2, false, false},
        [SPECIAL] = {"<s>", 3, true, false},
        [END] = {NULL, 0, true, true},
    };
    for (int id = 0; id < 256; id++) {
        bytes[id] = (char)id;
        tokens[id] = (mw_token){&bytes[id], 1, false, false};
    }
    mw_vocabulary *vocabulary;
    OK(mw_vocabulary_from_tokens(tokens, COUNT, 0, &vocabulary));
    CHECK(mw_vocabulary_mask_words(vocabulary) == WORDS);
    return vocabulary;
}

static bool matches(const mw_vocabulary *vocabulary, const mw_grammar *grammar, const char *text) {
    mw_matcher *matcher;
    OK(mw_matcher_new(vocabulary, grammar, 0, &matcher));
    while (*text && mw_matcher_accept_token(matcher, (unsigned char)*text) == MW_OK) text++;
    const bool is_match = !*text && mw_matcher_is_complete(matcher);
    mw_matcher_free(matcher);
    return is_match;
}

static void a_matcher_outlives_its_parts(void) {
    mw_vocabulary *vocabulary = byte_vocabulary();
    mw_grammar *grammar;
    mw_matcher *matcher, *fork;
    OK(mw_grammar_regex(TEXT("ab+"), &grammar));
    OK(mw_matcher_new(vocabulary, grammar, 3, &matcher));
    mw_vocabulary_free(vocabulary);
    mw_grammar_free(grammar);

    uint32_t mask[WORDS + 1], expected[WORDS + 1] = {['a' / 32] = 1 << 'a' % 32, [AB / 32] = 1};
    OK(mw_matcher_fill_bitmask(matcher, mask, WORDS + 1));
    CHECK(memcmp(mask, expected, sizeof mask) == 0);
    FAILS(mw_matcher_fill_bitmask(matcher, mask, 4), MW_ERROR_ARGUMENT, "needs 9");
    CHECK(mask['a' / 32] == 0);
    FAILS(mw_matcher_accept_token(matcher, SPECIAL), MW_ERROR_TOKEN_REFUSED, "257");
    FAILS(mw_matcher_accept_token(matcher, COUNT), MW_ERROR_ARGUMENT, "outside");

    size_t count;
    OK(mw_matcher_validate_tokens(matcher, (uint32_t[]){AB, 'b', 'b'}, 3, &count));
    CHECK(count == 2);
    OK(mw_matcher_forced_tokens(matcher, mask, WORDS, &count));
    CHECK(count == 1 && mask[0] == AB);
    OK(mw_matcher_accept_token(matcher, AB));
    OK(mw_matcher_fork(matcher, &fork));
    OK(mw_matcher_accept_token(fork, END));
    CHECK(mw_matcher_is_finished(fork) && !mw_matcher_is_finished(matcher));
    OK(mw_matcher_accept_token(matcher, 'b'));
    OK(mw_matcher_fill_bitmask(matcher, mask, WORDS));
    CHECK(mw_matcher_budget_shaped(matcher) && mask['b' / 32] == 0);
    mw_matcher_free(matcher);
    FAILS(mw_matcher_rollback(fork, 3), MW_ERROR_ARGUMENT, "only 2");
    OK(mw_matcher_rollback(fork, 2));
    CHECK(!mw_matcher_is_complete(fork));
    mw_matcher_free(fork);
}

static void every_front_end_compiles(const mw_vocabulary *vocabulary) {
    mw_options *options;
    OK(mw_options_new(&options));
    OK(mw_options_set(options, "whitespace", "compact"));
    OK(mw_options_add_resource(options, "urn:one", TEXT("{\"const\": 1}")));
    FAILS(mw_options_set(options, "max_digits", "-1"), MW_ERROR_ARGUMENT, "max_digits");

    mw_grammar *grammars[6];
    OK(mw_grammar_json_schema(TEXT("{\"items\": {\"$ref\": \"urn:one\"}}"), options, &grammars[0]));
    OK(mw_grammar_regex(TEXT("\\[1+\\]"), &grammars[1]));
    OK(mw_grammar_gbnf(TEXT("root ::= \"[\" root \"]\" | \"1\""), &grammars[2]));
    OK(mw_grammar_lark(TEXT("start: \"[\" start \"]\" | \"1\""), &grammars[3]));
    OK(mw_grammar_choice((mw_text[]){{TEXT("[1]")}, {NULL, 0}}, 2, &grammars[4]));
    OK(mw_grammar_structural_tag(TEXT("{\"type\": \"structural_tag\", \"format\": {\"type\": "
                                      "\"json_schema\", \"json_schema\": {\"const\": [1]}}}"),
                                 options, &grammars[5]));
    mw_options_free(options);
    for (int index = 0; index < 6; index++) {
        CHECK(matches(vocabulary, grammars[index], "[1]"));
        CHECK(!matches(vocabulary, grammars[index], "[ 1]"));
        CHECK(!matches(vocabulary, grammars[index], "[2]"));
        mw_grammar_free(grammars[index]);
    }
}

static void every_limit_reaches_every_kind(const mw_vocabulary *vocabulary) {
    const char *kinds[][2] = {
        {"json_schema", "{\"const\": [1]}"},
        {"regex", "\\[1\\]"},
        {"choice", "[1]"},
        {"gbnf", "root ::= \"[1]\""},
        {"lark", "start: \"[1]\""},
        {"gbnf_or_lark", "start: \"[1]\""},
        {"structural_tag", "{\"type\": \"structural_tag\", \"format\": "
                           "{\"type\": \"const_string\", \"value\": \"[1]\"}}"},
    };
    const char *limits[] = {"source_bytes", "nesting",   "automaton_states",
                            "compile_work", "step_work", "cache_bytes"};
    mw_options *options;
    mw_grammar *grammar;
    OK(mw_options_new(&options));
    for (int kind = 0; kind < 7; kind++) {
        const mw_text source = {TEXT(kinds[kind][1])};
        for (int limit = 0; limit < 6; limit++) OK(mw_options_set(options, limits[limit], "100000"));
        OK(mw_grammar_new(kinds[kind][0], &source, 1, options, &grammar));
        CHECK(matches(vocabulary, grammar, "[1]") && !matches(vocabulary, grammar, "[2]"));
        mw_grammar_free(grammar);
        OK(mw_options_set(options, "source_bytes", "2"));
        FAILS(mw_grammar_new(kinds[kind][0], &source, 1, options, &grammar), MW_ERROR_LIMIT, "");
    }
    FAILS(mw_options_set(options, "step_wrok", "1"), MW_ERROR_ARGUMENT, "step_work");
    FAILS(mw_grammar_new("regex", NULL, 0, NULL, &grammar), MW_ERROR_ARGUMENT, "one text");
    FAILS(mw_grammar_new("yacc", &(mw_text){TEXT("a")}, 1, NULL, &grammar), MW_ERROR_ARGUMENT, "yacc");

    mw_vocabulary *forgetful;
    OK(mw_options_set(options, "cache_bytes", "0"));
    OK(mw_vocabulary_with_limits(vocabulary, options, &forgetful));
    OK(mw_grammar_regex(TEXT("a+"), &grammar));
    CHECK(matches(forgetful, grammar, "aa") && mw_vocabulary_mask_words(forgetful) == WORDS);
    mw_grammar_free(grammar);
    mw_vocabulary_free(forgetful);
    mw_options_free(options);
}

static void an_output_has_its_own_end_tokens_and_budget(const mw_vocabulary *vocabulary) {
    mw_grammar *grammar;
    mw_matcher *matcher;
    uint32_t mask[WORDS];
    OK(mw_grammar_regex(TEXT("[1-3]+"), &grammar));
    OK(mw_matcher_new_with_end_tokens(vocabulary, grammar, 2, (uint32_t[]){'3'}, 1, &matcher));
    FAILS(mw_matcher_accept_token(matcher, '3'), MW_ERROR_TOKEN_REFUSED, "");
    OK(mw_matcher_accept_token(matcher, '1'));
    CHECK(mw_matcher_is_near_limit(matcher));
    OK(mw_matcher_fill_bitmask(matcher, mask, WORDS));
    CHECK(mask[1] == 1u << '3' % 32 && mask[END / 32] == 0);
    OK(mw_matcher_fill_bitmask_without_budget(matcher, mask, WORDS));
    CHECK(mask[1] == 7u << '1' % 32);
    OK(mw_matcher_accept_token(matcher, '3'));
    CHECK(mw_matcher_is_finished(matcher));
    mw_matcher_free(matcher);
    mw_grammar_free(grammar);
}

static void append(char *log, size_t size, mw_event event) {
    const char *marks[] = {"", "", "<", "", ">", "!"};
    const size_t used = strlen(log);
    snprintf(log + used, size - used, "%s%.*s", marks[event.kind], (int)event.text.length,
             event.text.start);
}

// Pushes one byte at a time. `<` marks a call's start, `>` its end, and `!` a broken call.
static bool parses_as(const mw_tools *tools, const char *reply, const char *expected) {
    char log[256] = "";
    mw_parser *parser;
    mw_event event;
    OK(mw_parser_new(tools, &parser));
    for (; *reply; reply++) {
        OK(mw_parser_push(parser, reply, 1));
        while (mw_parser_next(parser, &event)) append(log, sizeof log, event);
    }
    OK(mw_parser_finish(parser));
    while (mw_parser_next(parser, &event)) append(log, sizeof log, event);
    mw_parser_free(parser);
    if (strcmp(log, expected) != 0) fprintf(stderr, "parsed as %s\n", log);
    return strcmp(log, expected) == 0;
}

static void one_description_gives_a_grammar_and_a_parser(const mw_vocabulary *vocabulary) {
    const char *definitions = "[{\"name\": \"go\", \"parameters\": {\"type\": \"object\", "
                              "\"properties\": {\"to\": {\"type\": \"string\"}}}}]";
    const char *format = "{\"version\": 2, \"triggers\": [\"@\"], \"call\": \"@$name $arguments;\"}";
    const char *reply = "<think>Où?</think>Hm.@go {\"to\":\"Å\"};";
    mw_tools *tools;
    mw_grammar *grammar;
    FAILS(mw_tools_new(TEXT(definitions), "hermez", NULL, &tools), MW_ERROR_ARGUMENT, "hermes");
    OK(mw_tools_new(TEXT(definitions), format, NULL, &tools));
    OK(mw_tools_set(tools, "thinking", "optional"));
    FAILS(mw_tools_set(tools, "parallel", "yes"), MW_ERROR_ARGUMENT, "parallel");
    OK(mw_grammar_tools(tools, &grammar));
    CHECK(matches(vocabulary, grammar, reply) && !matches(vocabulary, grammar, "@go {\"to\":1};"));
    mw_grammar_free(grammar);
    CHECK(parses_as(tools, reply, "Où?Hm.<go{\"to\":\"Å\"}>"));
    CHECK(parses_as(tools, "@go {", "<go{!@go {"));

    mw_grammar *answer;
    OK(mw_grammar_regex(TEXT("[0-9]+"), &answer));
    OK(mw_tools_set_answer(tools, answer));
    OK(mw_tools_set(tools, "choice", "none"));
    OK(mw_grammar_tools(tools, &grammar));
    CHECK(matches(vocabulary, grammar, "42") && !matches(vocabulary, grammar, "@go {};"));
    mw_grammar_free(answer);
    mw_grammar_free(grammar);
    mw_tools_free(tools);
}

static void note_capture(void *log, mw_text name, mw_text text) {
    sprintf((char *)log + strlen(log), "%.*s=%.*s;", (int)name.length, name.start,
            (int)text.length, text.start);
}

static void lark_has_dialects_imports_and_captures(const mw_vocabulary *vocabulary) {
    const mw_text comparison = {TEXT("start: /<|<=/")};
    mw_options *options;
    mw_grammar *grammar;
    OK(mw_options_new(&options));
    OK(mw_grammar_new("gbnf_or_lark", &comparison, 1, options, &grammar));
    CHECK(matches(vocabulary, grammar, "<="));
    mw_grammar_free(grammar);
    OK(mw_options_set(options, "dialect", "lark"));
    OK(mw_options_add_resource(options, "units", TEXT("UNIT: /k?g/")));
    OK(mw_grammar_new("gbnf_or_lark", &comparison, 1, options, &grammar));
    CHECK(!matches(vocabulary, grammar, "<="));
    mw_grammar_free(grammar);
    OK(mw_grammar_new("lark", &(mw_text){TEXT("start: UNIT\n%import units.UNIT")}, 1, options, &grammar));
    CHECK(matches(vocabulary, grammar, "kg"));
    mw_grammar_free(grammar);
    mw_options_free(options);

    char log[32] = "";
    mw_matcher *matcher;
    OK(mw_grammar_lark(TEXT("start: n \"+\" n\nn[capture]: /[0-9]/"), &grammar));
    OK(mw_matcher_new(vocabulary, grammar, 0, &matcher));
    for (const char *text = "1+2"; *text; text++) OK(mw_matcher_accept_token(matcher, *text));
    OK(mw_matcher_captures(matcher, note_capture, log));
    CHECK(strcmp(log, "n=1;n=2;") == 0);
    mw_matcher_free(matcher);
    mw_grammar_free(grammar);
}

static void a_dialect_changes_what_a_keyword_means(const mw_vocabulary *vocabulary) {
    mw_options *options;
    mw_grammar *grammar;
    OK(mw_options_new(&options));
    OK(mw_options_set(options, "dialect", "openapi-3.0"));
    OK(mw_grammar_json_schema(TEXT("{\"type\": \"string\", \"nullable\": true}"), options, &grammar));
    CHECK(matches(vocabulary, grammar, "null") && !matches(vocabulary, grammar, "1"));
    mw_grammar_free(grammar);
    mw_options_free(options);
}

static void refusals_have_codes_and_places(const mw_vocabulary *vocabulary) {
    const char *backreference = "{\"pattern\": \"(.)\\\\1\"}";
    mw_grammar *grammar;
    FAILS(mw_grammar_json_schema(TEXT(backreference), NULL, &grammar), MW_ERROR_UNSUPPORTED, "#/pattern");
    CHECK(grammar == NULL);
    FAILS(mw_grammar_json_schema(TEXT("false"), NULL, &grammar), MW_ERROR_UNSATISFIABLE, "");
    FAILS(mw_grammar_regex(TEXT("a("), &grammar), MW_ERROR_SYNTAX, "byte 1");
    FAILS(mw_grammar_regex(TEXT("\xff"), &grammar), MW_ERROR_ARGUMENT, "UTF-8");
    FAILS(mw_grammar_regex(NULL, 1, &grammar), MW_ERROR_ARGUMENT, "`source` is null");
    FAILS(mw_grammar_regex(TEXT("a"), NULL), MW_ERROR_ARGUMENT, "`out` is null");
    FAILS(mw_matcher_accept_token(NULL, 0), MW_ERROR_ARGUMENT, "`matcher` is null");

    mw_options *lenient;
    OK(mw_options_new(&lenient));
    OK(mw_options_set(lenient, "lenient", "true"));
    OK(mw_grammar_json_schema(TEXT(backreference), lenient, &grammar));
    CHECK(strstr(mw_grammar_warning(grammar, 0), "#/pattern") && !mw_grammar_warning(grammar, 1));
    mw_matcher *matcher;
    FAILS(mw_matcher_new(vocabulary, grammar, 1, &matcher), MW_ERROR_BUDGET, "needs 2");
    mw_matcher_free(matcher);
    mw_grammar_free(grammar);
    mw_options_free(lenient);
}

// `start` and then very many of `bracket`. The caller frees it.
static char *deeply_nested(const char *start, char bracket) {
    const size_t length = strlen(start), depth = 100000;
    char *text = calloc(length + depth + 1, 1);
    memset(strcpy(text, start) + length, bracket, depth);
    return text;
}

static void deep_sources_reach_a_limit(void) {
    char *groups = deeply_nested("", '(');
    char *sources[] = {deeply_nested("{\"const\": ", '['), deeply_nested(groups, ')'),
                       deeply_nested("root ::= ", '('), deeply_nested("start: ", '(')};
    mw_grammar *grammar;
    FAILS(mw_grammar_json_schema(TEXT(sources[0]), NULL, &grammar), MW_ERROR_LIMIT, "nest");
    FAILS(mw_grammar_regex(TEXT(sources[1]), &grammar), MW_ERROR_LIMIT, "nest");
    FAILS(mw_grammar_gbnf(TEXT(sources[2]), &grammar), MW_ERROR_LIMIT, "nest");
    FAILS(mw_grammar_lark(TEXT(sources[3]), &grammar), MW_ERROR_LIMIT, "nest");
    for (int index = 0; index < 4; index++) free(sources[index]);
    free(groups);
}

static void an_output_may_nest_as_deep_as_it_is_long(const mw_vocabulary *vocabulary) {
    mw_grammar *grammar;
    char *opened = deeply_nested("", '['), *text = deeply_nested(opened, ']');
    OK(mw_grammar_json_schema(TEXT("{\"type\": \"array\"}"), NULL, &grammar));
    CHECK(matches(vocabulary, grammar, text));
    mw_grammar_free(grammar);
    free(opened);
    free(text);
}

static void a_tokenizer_file_makes_a_vocabulary(void) {
    const char *json = "{\"model\": {\"vocab\": {\"Ġa\": 0, \"</s>\": 1}},"
                       " \"decoder\": {\"type\": \"ByteLevel\"}}";
    mw_vocabulary *vocabulary;
    FAILS(mw_vocabulary_from_tokenizer_json(TEXT(json), NULL, 0, 0, &vocabulary),
          MW_ERROR_VOCABULARY, "no end token");
    OK(mw_vocabulary_from_tokenizer_json(TEXT(json), (uint32_t[]){1}, 1, 33, &vocabulary));
    CHECK(mw_vocabulary_mask_words(vocabulary) == 2);
    mw_vocabulary_free(vocabulary);
}

typedef struct {
    const mw_vocabulary *vocabulary;
    mw_grammar *grammar;
} Shared;

static void *match_on_a_thread(void *argument) {
    const Shared *shared = argument;
    CHECK(strcmp(mw_last_error(), "") == 0);
    CHECK(matches(shared->vocabulary, shared->grammar, "{\"a\": [1, \"é\"]}"));
    CHECK(!matches(shared->vocabulary, shared->grammar, "{\"a\": 1, \"a\": 2}"));
    return NULL;
}

static void threads_share_grammars_but_not_errors(const mw_vocabulary *vocabulary) {
    Shared shared = {vocabulary, NULL};
    pthread_t threads[4];
    OK(mw_grammar_json_schema(TEXT("{\"type\": \"object\"}"), NULL, &shared.grammar));
    for (int index = 0; index < 4; index++) {
        CHECK(pthread_create(&threads[index], NULL, match_on_a_thread, &shared) == 0);
    }
    for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
    mw_grammar_free(shared.grammar);
}

int main(void) {
    mw_vocabulary *vocabulary = byte_vocabulary();
    a_matcher_outlives_its_parts();
    every_front_end_compiles(vocabulary);
    every_limit_reaches_every_kind(vocabulary);
    an_output_has_its_own_end_tokens_and_budget(vocabulary);
    one_description_gives_a_grammar_and_a_parser(vocabulary);
    lark_has_dialects_imports_and_captures(vocabulary);
    a_dialect_changes_what_a_keyword_means(vocabulary);
    refusals_have_codes_and_places(vocabulary);
    deep_sources_reach_a_limit();
    an_output_may_nest_as_deep_as_it_is_long(vocabulary);
    a_tokenizer_file_makes_a_vocabulary();
    threads_share_grammars_but_not_errors(vocabulary);
    mw_vocabulary_free(vocabulary);
    return 0;
}
