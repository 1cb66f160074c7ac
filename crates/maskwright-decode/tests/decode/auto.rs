//! Each of `Auto`'s rules beside `Mask`, on a model whose every wish is written down.

use std::ops::ControlFlow;

use maskwright::{Constraint, Source, TokenId, ToolChoice, Vocabulary, VocabularyOptions};
use maskwright_chat::{Answer, Chat, ChatTemplate, Tools, Turn};
use maskwright_decode::{
    ChatModel, DecodeOptions, Decoder, Finish, LanguageModel, Method, Output, Query, Result,
};
use serde_json::{Value, json};

/// It also ends each prompt.
const END: TokenId = 128;

/// For a prompt, the texts that the model would write and their probabilities.
type Wishes = fn(&str) -> Vec<(String, f32)>;

/// The tokens after [`END`]. The model takes one wherever its wish goes on with it.
const LONGER: [&str; 4] = ["No", "\",", "\"}", "\"]"];

/// Has a token for each ASCII byte. Off its wishes, it takes up one at the longest shared tail.
struct Wishing(Vocabulary, ChatTemplate, Wishes);

impl Wishing {
    fn new(wishes: Wishes) -> Self {
        let named = ["<end>"].into_iter().chain(LONGER).map(Vec::from);
        let tokens = (0..128_u8).map(|byte| vec![byte]).chain(named);
        let vocabulary = Vocabulary::from_bytes(tokens, &VocabularyOptions::new([END])).unwrap();
        let template = "{% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}";
        Self(vocabulary, ChatTemplate::new(template), wishes)
    }

    fn logits(&self, tokens: &[TokenId]) -> Vec<f32> {
        let text = |tokens: &[TokenId]| {
            let bytes = tokens.iter().flat_map(|&token| self.0.token_bytes(token).unwrap());
            String::from_iter(bytes.copied().map(char::from))
        };
        let first_token = |rest: &str| match LONGER.iter().position(|it| rest.starts_with(it)) {
            Some(index) => END as usize + 1 + index,
            None => rest.bytes().next().map_or(END as usize, usize::from),
        };
        let end = tokens.iter().position(|&token| token == END).unwrap();
        let (wishes, output) = (self.2(&text(&tokens[..end])), text(&tokens[end + 1..]));
        let mut weights = vec![1e-9_f32; self.0.size()];
        for tail in (0..=output.len()).map(|start| &output[start..]) {
            let found = wishes.iter().filter_map(|(wish, weight)| {
                let start = wish.find(tail).filter(|&start| start == 0 || tail != output)?;
                Some((first_token(&wish[start + tail.len()..]), weight))
            });
            let found = Vec::from_iter(found);
            found.iter().for_each(|(token, weight)| weights[*token] += **weight);
            if !found.is_empty() {
                break;
            }
        }
        weights.iter().map(|weight| weight.ln()).collect()
    }
}

impl LanguageModel for Wishing {
    fn vocabulary(&self) -> &Vocabulary {
        &self.0
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>> {
        let prefixes = batch.iter().flat_map(|query| {
            let tokens = query.tokens();
            (tokens.len() - query.rows()..tokens.len()).map(move |last| &tokens[..=last])
        });
        Ok(prefixes.map(|tokens| self.logits(tokens)).collect())
    }
}

impl ChatModel for Wishing {
    fn template(&self) -> Option<&ChatTemplate> {
        Some(&self.1)
    }

    fn encode_chat(&self, chat: &Chat) -> Result<Vec<TokenId>> {
        self.encode_prompt(&self.1.render(chat).unwrap())
    }

    fn encode_prompt(&self, text: &str) -> Result<Vec<TokenId>> {
        Ok(text.bytes().map(TokenId::from).chain([END]).collect())
    }
}

fn wishes<const N: usize>(texts: [(&str, f32); N]) -> Vec<(String, f32)> {
    texts.map(|(text, weight)| (text.into(), weight)).into()
}

fn asked(question: &str) -> Chat {
    Chat::default().message("user", question)
}

fn asking(question: &str, source: Source) -> Turn {
    let answer = Answer::new(&Constraint { source, options: Default::default() }).unwrap();
    Turn {
        chat: Chat::default().message("user", question),
        answer: Some(answer),
        ..Turn::default()
    }
}

fn object_of(key: &str, schema: Value) -> Source {
    let schema = json!({"type": "object", "properties": {key: schema}, "required": [key], "additionalProperties": false});
    Source::JsonSchema(schema.to_string())
}

/// The greedy outputs of `Mask` and `Auto`. What is streamed must never be taken back.
fn both(wishes: Wishes, turn: &Turn) -> [Output; 2] {
    both_with(wishes, turn, &DecodeOptions::default().temperature(0.0).max_tokens(600))
}

fn both_with(wishes: Wishes, turn: &Turn, options: &DecodeOptions) -> [Output; 2] {
    let model = Wishing::new(wishes);
    let plan = turn.plan(model.template()).unwrap();
    let prompt = model.encode_chat(&plan.chat).unwrap();
    [Method::Mask, Method::Auto].map(|method| {
        let options = options.clone().method(method);
        let decoder = Decoder::new(&model, plan.grammar.as_ref(), &prompt, &options).unwrap();
        let mut streamed = Vec::new();
        let listener = |bytes: &[u8]| {
            streamed.extend_from_slice(bytes);
            ControlFlow::Continue(())
        };
        let output = decoder.with_turn(&model, &plan).sample_streaming(listener).unwrap();
        assert_eq!(streamed, output.text.as_bytes());
        output
    })
}

fn texts(outputs: &[Output; 2]) -> [&str; 2] {
    [&outputs[0].text, &outputs[1].text]
}

#[test]
fn the_capital_of_france_is_not_the_hague() {
    let turn = asking("Capital?", Source::Choice(vec!["Paris".into(), "The Hague".into()]));
    let model: Wishes = |_| wishes([("The capital is Paris.", 0.95), ("Paris", 0.05)]);
    assert_eq!(texts(&both(model, &turn)), ["The Hague", "Paris"]);
}

#[test]
fn a_model_that_wants_a_sentence_writes_it_before_it_chooses() {
    let cities = Source::Choice(["Paris", "Rome", "The Hague"].map(String::from).into());
    let model: Wishes = |prompt| match prompt.contains("is Rome") {
        true => wishes([("Rome", 1.0)]),
        false => wishes([("The capital is Rome.", 0.8), ("Paris", 0.19), ("Rome", 0.01)]),
    };
    assert_eq!(texts(&both(model, &asking("Italy?", cities))), ["The Hague", "Rome"]);
}

#[test]
fn a_model_that_only_guesses_the_first_choice_answers_in_its_own_words() {
    let cities = || Source::Choice(["The Hague", "Paris"].map(String::from).into());
    let model: Wishes = |prompt| match (prompt.contains("one of"), prompt.contains("is Paris")) {
        (true, _) if prompt.contains("court") => {
            wishes([("Well", 0.8), ("The Hague", 0.19), ("Paris", 0.01)])
        }
        (true, _) => wishes([("Well", 0.8), ("The Hague", 0.12), ("Paris", 0.08)]),
        (false, false) => wishes([("It is Paris.", 1.0)]),
        (false, true) => wishes([("Paris", 1.0)]),
    };
    assert_eq!(texts(&both(model, &asking("Capital?", cities()))), ["The Hague", "Paris"]);
    let [_, sure] = both(model, &asking("Which has the court?", cities()));
    assert_eq!((&*sure.text, sure.draft), ("The Hague", None));
}

#[test]
fn a_label_that_the_model_gives_to_anything_is_discounted() {
    let model: Wishes = |prompt| {
        let (refund, card) = (r#"{"intent": "refund"}"#, r#"{"intent": "card"}"#);
        match () {
            () if prompt.contains("lost") => wishes([(refund, 0.7), (card, 0.3)]),
            () if prompt.contains("money") => wishes([(refund, 0.85), (card, 0.01)]),
            () => wishes([(refund, 0.95), (card, 0.05)]),
        }
    };
    let labels = || object_of("intent", json!({"enum": ["refund", "card"]}));
    let lost = both(model, &asking("I lost it.", labels()));
    assert_eq!(texts(&lost), [r#"{"intent": "refund"}"#, r#"{"intent": "card"}"#]);
    assert_eq!(both(model, &asking("My money!", labels()))[1].text, r#"{"intent": "refund"}"#);
}

#[test]
fn a_discounted_label_stands_even_if_its_end_is_forced() {
    let model: Wishes = |prompt| {
        let (refund, lost) = (r#"{"intent": "refund"}"#, r#"{"intent": "lost card"}"#);
        let share = if prompt.contains("gone") { 0.3 } else { 0.01 };
        wishes([(refund, 1.0 - share), (lost, share)])
    };
    let labels = object_of("intent", json!({"enum": ["refund", "lost_or_stolen"]}));
    let outputs = both(model, &asking("My card is gone.", labels));
    assert!(outputs[0].text.contains("refund") && outputs[1].text.contains("lost_or_stolen"));
}

/// `refund`, two labels of which one starts with the other, and enough more to make a long list.
fn long_list() -> Source {
    let others = ('a'..='m').map(|letter| format!("{letter}_other"));
    let labels = ["refund", "top_up", "top_up_failed"].map(String::from).into_iter().chain(others);
    object_of("intent", json!({"enum": Vec::from_iter(labels)}))
}

/// Shown the list, it mostly names the first label. Otherwise it goes by the message.
fn list_copier(prompt: &str) -> Vec<(String, f32)> {
    let [refund, top_up, failed] = match () {
        () if prompt.contains("Surely") => [0.98, 0.01, 0.01],
        () if prompt.contains("m_other") => [0.8, 0.1, 0.1],
        () if prompt.contains("bounced") => [0.5, 0.1, 0.4],
        () if prompt.contains("add money") => [0.5, 0.4, 0.1],
        // The instruction alone, which is the right baseline, and then no message at all.
        () if prompt.contains("intent?") => [0.8, 0.1, 0.1],
        () => [0.1, 0.45, 0.45],
    };
    let others = ('a'..='m').map(|letter| (format!("{letter}_other"), 1e-4));
    let all = wishes([("refund", refund), ("top_up", top_up), ("top_up_failed", failed)]);
    let answer = |(label, share)| (format!(r#"{{"intent": "{label}"}}"#), share);
    all.into_iter().chain(others).map(answer).collect()
}

#[test]
fn of_a_long_list_the_label_wins_that_the_message_makes_likelier() {
    let labels = |message: &str| {
        let outputs =
            both(list_copier, &asking(&format!("Which intent?\n\n{message}"), long_list()));
        outputs.map(|output| output.text.parse::<Value>().unwrap()["intent"].clone())
    };
    assert_eq!(labels("It bounced."), ["refund", "top_up_failed"]);
    assert_eq!(labels("I want to add money."), ["refund", "top_up"]);
    assert_eq!(labels("Surely it bounced."), ["refund"; 2]);
}

#[test]
fn a_long_list_keeps_to_the_sampling_options_and_owns_up_to_the_token_limit() {
    let auto = |message: &str, options: DecodeOptions| {
        let turn = asking(&format!("Which intent?\n\n{message}"), long_list());
        let [_, auto] = both_with(list_copier, &turn, &options);
        auto
    };
    for seed in 0..8 {
        let options = DecodeOptions::default().top_k(1).seed(seed);
        assert!(auto("It bounced.", options).text.contains("top_up_failed"));
    }
    let within = |text: &str| DecodeOptions::default().temperature(0.0).max_tokens(text.len());
    let short = auto("It bounced.", within(r#"{"intent": "a_other"}"#));
    assert!(short.finish == Finish::Closed && !short.text.contains("failed"), "{}", short.text);
    let cut = auto("I want to add money.", within(r#"{"intent": "top_up"#).budget(false));
    assert_eq!((&*cut.text, cut.finish), (r#"{"intent": "top_up"#, Finish::Length));
}

#[test]
fn a_label_of_a_long_list_has_its_share_of_the_scores_as_its_confidence() {
    let [_, auto] = both(list_copier, &asking("Which intent?\n\nIt bounced.", long_list()));
    let score = |listed: f64, asked: f64| listed.powf(0.15) * asked / listed.powf(0.85);
    let (failed, others) = (score(0.1, 0.4), score(0.8, 0.5) + score(0.1, 0.1));
    let confidence = auto.fields(Wishing::new(list_copier).vocabulary(), &auto.text)[0].confidence;
    // Two of the unlikely labels are scored as well.
    assert!((confidence - failed / (failed + others + 2.0 * score(1e-4, 1e-4))).abs() < 0.01);
}

#[test]
fn what_an_earlier_value_implies_is_no_habit() {
    let model: Wishes = |prompt| {
        let share = if prompt.contains("Who") { 0.3 } else { 0.02 };
        let (right, wrong) = (r#"["Ada", "maths"]"#, r#"["Ada", "art"]"#);
        wishes([(right, 1.0 - share), (wrong, share)])
    };
    let schema = json!({"prefixItems": [{"type": "string"}, {"enum": ["art", "maths"]}]});
    let turn = asking("Who was she?", Source::JsonSchema(schema.to_string()));
    assert_eq!(texts(&both(model, &turn)), [r#"["Ada", "maths"]"#; 2]);
}

#[test]
fn an_extraction_leaves_out_an_optional_guess_and_nothing_else() {
    let model: Wishes = |_| {
        let trip = |date: &str| format!("{{\"to\": \"Oslo\", \"date\": \"{date}\"\n}}");
        let dates = ["1 May", "2 May", "3 May", "4 May"].map(trip).into_iter();
        let mut all = Vec::from_iter(dates.zip([0.24, 0.22, 0.22, 0.22]));
        all.push(("{\"to\": \"Oslo\"\n}".into(), 0.1));
        all
    };
    let date = |question, schema: Value, required: &[&str]| {
        let properties = json!({"to": {"type": "string"}, "date": schema});
        let schema = json!({"type": "object", "properties": properties, "required": required});
        let [_, auto] = both(model, &asking(question, Source::JsonSchema(schema.to_string())));
        let answer: Value = auto.text.parse().unwrap();
        (answer["date"].is_string(), auto.statistics.values_left_out)
    };
    let (text, kept) = (json!({"type": "string"}), (true, 0));
    assert_eq!(date("A bus to Oslo.", text.clone(), &[]), (false, 1));
    assert_eq!(date("A bus to Oslo, 1 May.", text.clone(), &[]), kept);
    assert_eq!(date("Pick a date for Oslo.", text.clone(), &[]), kept);
    assert_eq!(date("Invent a trip.", text.clone(), &[]), kept);
    assert_eq!(date("A bus to Oslo.", text, &["date"]), kept);
    assert_eq!(
        date("A bus to Oslo.", json!({"enum": ["1 May", "2 May", "3 May", "4 May"]}), &[]),
        kept
    );
}

#[test]
fn a_guess_is_left_out_after_an_enum_and_where_it_only_copies_another_value() {
    let model: Wishes = |_| {
        let invoice = |rest: &str| format!(r#"{{"id": "A-17", "state": "paid"{rest}}}"#);
        let guess = |(order, share)| (invoice(&format!(r#", "po": "{order}""#)), share);
        let guesses = [("A-17", 0.25), ("1", 0.2), ("2", 0.2), ("3", 0.2)].map(guess);
        guesses.into_iter().chain([(invoice(""), 0.15)]).collect()
    };
    let (text, state) = (json!({"type": "string"}), json!({"enum": ["paid", "due"]}));
    let schema = json!({"type": "object", "properties": {"id": text, "state": state, "po": text}});
    let order = |question| {
        let [mask, auto] = both(model, &asking(question, Source::JsonSchema(schema.to_string())));
        assert!(mask.text.contains(r#""po": "A-17""#), "{}", mask.text);
        auto.text.parse::<Value>().unwrap()["po"].clone()
    };
    assert_eq!(order("Invoice A-17 is paid."), Value::Null);
    assert_eq!(order("Invoice A-17, for order A-17, is paid."), "A-17");
}

#[test]
fn a_doubtful_member_stays_if_it_is_part_of_another_or_nothing_was_copied() {
    let model: Wishes = |prompt| {
        let first = match () {
            () if prompt.contains("Ship") => r#""1 High St, Leeds""#,
            () if prompt.contains("1969") => "1969",
            () => r#""mammal""#,
        };
        let answer = |(second, share)| (format!(r#"{{"a": {first}, "b": "{second}"}}"#), share);
        let answers = [("Leeds", 0.25), ("X", 0.2), ("Y", 0.2), ("Z", 0.2)].map(answer);
        answers.into_iter().chain([(format!(r#"{{"a": {first}}}"#), 0.15)]).collect()
    };
    for (question, first) in [
        ("Ship to 1 High St, Leeds.", json!({"type": "string"})),
        ("Who won in 1969?", json!({"type": "integer"})),
        ("A mammal or a fish?", json!({"enum": ["mammal", "fish"]})),
    ] {
        let schema = json!({"type": "object", "properties": {"a": first, "b": {"type": "string"}}});
        let [_, auto] = both(model, &asking(question, Source::JsonSchema(schema.to_string())));
        assert!(auto.text.ends_with(r#""b": "Leeds"}"#), "{}", auto.text);
    }
}

#[test]
fn a_guess_stays_if_closing_would_lose_what_the_user_gave() {
    let model: Wishes = |_| {
        let trip = |day| (format!(r#"{{"to": "Oslo", "day": "{day}", "by": "bus"}}"#), 0.2);
        let mut all = Vec::from_iter(["Mon", "Tue", "Wed", "Fri"].map(trip));
        all.push((r#"{"to": "Oslo"}"#.into(), 0.2));
        all
    };
    let text = json!({"type": "string"});
    let schema = json!({"type": "object", "properties": {"to": text, "day": text, "by": text}});
    let answer = |question| {
        let [_, auto] = both(model, &asking(question, Source::JsonSchema(schema.to_string())));
        auto.text
    };
    assert!(answer("A bus to Oslo.").ends_with(r#""by": "bus"}"#));
    assert_eq!(answer("A trip to Oslo."), r#"{"to": "Oslo"}"#);
}

#[test]
fn a_choice_that_the_model_barely_considers_is_not_discounted() {
    let model: Wishes = |prompt| match prompt.contains("bark") {
        true => wishes([("Dogs can.", 0.9), ("Yes", 0.08), ("No", 0.02)]),
        false => wishes([("Hello.", 0.99), ("Yes", 0.0099), ("No", 0.0001)]),
    };
    let turn = asking("Can dogs bark?", Source::Choice(vec!["Yes".into(), "No".into()]));
    assert_eq!(texts(&both(model, &turn)), ["Yes"; 2]);
}

#[test]
fn a_guessed_number_is_worked_out_first() {
    let model: Wishes = |prompt| match (prompt.contains("JSON"), prompt.contains("so 43")) {
        (false, _) => wishes([("17 + 20 is 37, so 43.", 1.0)]),
        (true, false) => wishes([(r#"{"sum": 53}"#, 0.6), (r#"{"sum": 43}"#, 0.4)]),
        (true, true) => wishes([(r#"{"sum": 43}"#, 1.0)]),
    };
    let outputs = both(model, &asking("17 + 26?", object_of("sum", json!({"type": "integer"}))));
    assert_eq!(texts(&outputs), [r#"{"sum": 53}"#, r#"{"sum": 43}"#]);
    assert_eq!(outputs[1].draft.as_deref(), Some("17 + 20 is 37, so 43."));
}

#[test]
fn a_model_that_is_sure_takes_no_more_passes() {
    let model: Wishes = |_| wishes([(r#"{"age": 36}"#, 1.0)]);
    let [mask, auto] =
        both(model, &asking("She is 36.", object_of("age", json!({"type": "integer"}))));
    assert_eq!(
        (&*auto.text, auto.statistics.model_calls),
        (&*mask.text, mask.statistics.model_calls)
    );
}

#[test]
fn an_endless_repetition_is_cut_and_reported() {
    let model: Wishes =
        |_| wishes([(&format!(r#"{{"tags": ["a"{}"#, r#", "bc""#.repeat(200)), 1.0)]);
    let [mask, auto] = both(model, &asking("Tags?", object_of("tags", json!({"type": "array"}))));
    assert_eq!((mask.finish, auto.finish), (Finish::Closed, Finish::End));
    assert_eq!(auto.text.parse::<Value>().unwrap(), json!({"tags": ["a", "bc"]}));
    assert_eq!((auto.statistics.loops_cut, auto.statistics.notes().len()), (1, 1));
}

#[test]
fn a_repetition_that_ends_is_the_answer() {
    let model: Wishes = |_| wishes([(&format!(r#"{{"row": [{}1]}}"#, "0, ".repeat(40)), 1.0)]);
    let [mask, auto] = both(model, &asking("Row?", object_of("row", json!({"type": "array"}))));
    assert_eq!((auto.text.matches('0').count(), auto.text), (40, mask.text));
}

#[test]
fn a_quote_that_the_source_lacks_is_left_empty() {
    let quoting = |keywords: Value| {
        let mut constraint =
            Constraint { source: object_of("day", keywords), options: Default::default() };
        constraint.options.default_quote_source("Rain in Oslo");
        Turn {
            answer: Some(Answer::new(&constraint).unwrap()),
            ..asking("Rain in Oslo", Source::Regex("a".into()))
        }
    };
    let model: Wishes =
        |_| wishes([(r#"{"day": "2031-01-01"}"#, 0.9), (r#"{"day": "Oslo"}"#, 0.1)]);
    let outputs = both(model, &quoting(json!({"type": "string", "x-quote": true})));
    assert_eq!(outputs[0].text, r#"{"day": "Oslo"}"#);
    assert_eq!(outputs[1].text.parse::<Value>().unwrap(), json!({"day": ""}));
    assert_eq!(outputs[1].statistics.quotes_left_empty, 1);
    for keywords in [json!({"x-quote": true, "minLength": 1}), json!({"pattern": "^[A-Za-z]*$"})] {
        assert_eq!(both(model, &quoting(keywords))[1].text, r#"{"day": "Oslo"}"#);
    }
}

#[test]
fn an_overruled_model_does_not_stall_with_a_blank_or_an_escape() {
    let model: Wishes = |_| {
        wishes([
            ("Well", 0.99),
            ("\n{\"n\": \"\\u0031\"}", 0.005),
            (r#"{"n": "x"}"#, 0.002),
            (r#"{"n": "\u0031"}"#, 1e-5),
            (r#"{"n": "2"}"#, 5e-6),
        ])
    };
    let outputs =
        both(model, &asking("?", object_of("n", json!({"type": "string", "pattern": "^[0-9]$"}))));
    assert_eq!(texts(&outputs), ["\n{\"n\": \"\\u0031\"}", r#"{"n": "2"}"#]);
}

#[test]
fn a_call_is_tried_and_stands_only_if_it_uses_the_users_words() {
    let model: Wishes = |_| {
        let call = r#"<tool_call>[{"name": "weather", "arguments": {"city": "Oslo"}}]</tool_call>"#;
        wishes([("Sorry.", 0.9), (call, 0.1)])
    };
    let tools = json!([{"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}]);
    let turn = |question| Turn {
        chat: Chat::default().message("user", question),
        tools: Some(Tools::new(tools.to_string())),
        ..Turn::default()
    };
    let [mask, auto] = both(model, &turn("Is it raining in Oslo?"));
    assert!(mask.text == "Sorry." && auto.text.contains(r#"{"city": "Oslo"}"#), "{}", auto.text);
    assert_eq!(both(model, &turn("Tell me a joke."))[1].text, "Sorry.");
}

const PRICE: &str = r#"<tool_call>[{"name": "price", "arguments": {"of": "BTC"}}]</tool_call>"#;

fn with_price_tool(chat: Chat) -> Turn {
    let tool = json!({"name": "price", "description": "A coin's price.", "parameters": {"type": "object"}});
    Turn { chat, tools: Some(Tools::new(json!([tool]).to_string())), ..Turn::default() }
}

/// Calls whatever it is asked. Words in the request set how sure it is of that, and its verdict.
fn eager_caller(prompt: &str) -> Vec<(String, f32)> {
    let is_checked = prompt.contains("\nTool: price: A coin's price.\n");
    let share = if prompt.contains("Quick") { 0.99 } else { 0.8 };
    match (prompt.contains("You can call"), is_checked) {
        (true, _) => {
            let calls =
                ["BTC", "ETH", "SOL", "XRP"].map(|it| (PRICE.replace("BTC", it), share / 4.1));
            [&calls[..], &wishes([(PRICE, share / 41.0), ("Sorry.", 1.0 - share)])].concat()
        }
        (false, true) if prompt.contains("coin?") => wishes([("Y", 0.5), ("No", 0.5)]),
        (false, true) => wishes([("Y", 0.1), ("No", 0.9)]),
        (false, false) => wishes([("It is 6765.", 1.0)]),
    }
}

#[test]
fn a_doubtful_call_to_a_tool_that_does_not_fit_gives_way_to_words() {
    let [mask, auto] = both(eager_caller, &with_price_tool(asked("Fibonacci of 20?")));
    assert_eq!([&*mask.text, &*auto.text], [PRICE, "It is 6765."]);
    assert_eq!((auto.statistics.calls_left_out, auto.statistics.notes().len()), (1, 1));
}

#[test]
fn a_call_that_the_model_starts_stands_if_anything_speaks_for_it() {
    let mut required = with_price_tool(asked("Fibonacci of 20?"));
    required.tools.as_mut().unwrap().choice = ToolChoice::Required;
    let later = asked("Look a coin up.").message("assistant", "Which?").message("user", "Any.");
    for turn in [
        with_price_tool(asked("Quick, Fibonacci of 20?")),
        with_price_tool(asked("How is BTC?")),
        with_price_tool(asked("How is the oldest coin?")),
        with_price_tool(later),
        required,
    ] {
        let [_, auto] = both(eager_caller, &turn);
        assert_eq!((&*auto.text, auto.statistics.calls_left_out), (PRICE, 0), "{:?}", turn.chat);
    }
}

#[test]
fn the_names_of_tools_are_compared_whole_in_a_doubtful_call_too() {
    let model: Wishes = |_| {
        let call = |name| PRICE.replace("price", name);
        wishes([(&call("get_price"), 0.6), (&call("price"), 0.2), ("Sorry.", 0.2)])
    };
    let tools =
        ["get_time", "price"].map(|name| json!({"name": name, "parameters": {"type": "object"}}));
    let tools = Some(Tools::new(json!(tools).to_string()));
    let [mask, auto] = both(model, &Turn { chat: asked("BTC?"), tools, ..Turn::default() });
    assert!(mask.text.contains("get_time") && auto.text == PRICE, "{}", auto.text);
}

#[test]
fn words_that_start_like_a_call_are_left_alone() {
    let model: Wishes = |_| wishes([("<table></table>", 0.7), (PRICE, 0.1), ("Sorry.", 0.2)]);
    let outputs = both(model, &with_price_tool(asked("An empty table?")));
    assert_eq!(texts(&outputs), ["<table></table>"; 2]);
}

#[test]
fn a_loop_in_a_call_that_is_being_tried_is_cut() {
    let model: Wishes = |_| {
        let endless = PRICE.replace(r#""BTC"}"#, &format!(r#"["BTC"{}"#, r#", "ETH""#.repeat(200)));
        wishes([("Sorry.", 0.2), (&endless, 0.8), (&PRICE.replace("\"BTC\"", "[\"ETH\"]"), 1e-4)])
    };
    let [_, auto] = both(model, &with_price_tool(asked("The price of BTC and ETH?")));
    assert_eq!(auto.text, PRICE.replace(r#""BTC""#, r#"["BTC", "ETH"]"#));
    assert_eq!(auto.statistics.loops_cut, 1);
}

#[test]
fn what_was_left_out_of_a_discarded_call_is_not_reported() {
    let model: Wishes = |_| {
        let one = r#"{"name": "price", "arguments": {"of": "BTC"}}"#;
        let two = |second: &str| PRICE.replace(one, &format!("{one}, {second}"));
        let longer = one.replace("}}", r#", "in": "EUR"}}"#);
        wishes([(&two(&longer), 0.5), (&two(one), 0.4), (PRICE, 0.1)])
    };
    let [mask, auto] = both(model, &with_price_tool(asked("BTC?")));
    assert!(mask.text.contains("EUR") && auto.text == PRICE, "{}", auto.text);
    assert_eq!((auto.statistics.calls_left_out, auto.statistics.values_left_out), (1, 0));
}

#[test]
fn the_example_in_a_recited_prompt_is_no_call() {
    let model: Wishes = |prompt| {
        let call = r#"<tool_call>[{"name": "weather", "arguments": {"city": "Oslo"}}]</tool_call>"#;
        let words = if prompt.contains("joke") { "To call a tool, write:" } else { "Let me look:" };
        wishes([(&format!("{words}\n{call}"), 1.0)])
    };
    let tools = json!([{"name": "weather", "parameters": {"type": "object"}}]);
    let has_call = |question| {
        let (chat, tools) =
            (Chat::default().message("user", question), Tools::new(tools.to_string()));
        let outputs = both(model, &Turn { chat, tools: Some(tools), ..Turn::default() });
        outputs.map(|output| (output.text.contains("Oslo"), output.statistics.calls_left_out))
    };
    assert_eq!(has_call("Tell me a joke."), [(true, 0), (false, 1)]);
    assert_eq!(has_call("Is it raining at home?"), [(true, 0), (true, 0)]);
}

#[test]
fn a_doubtful_value_is_added_to_a_call_only_from_the_users_words() {
    let model: Wishes = |_| {
        let call = |arguments: &str| {
            format!(r#"<tool_call>[{{"name": "find", "arguments": {{{arguments}}}}}]</tool_call>"#)
        };
        wishes([
            (&call(r#""tags": ["fish", "pizza"], "open": true"#), 0.4),
            (&call(r#""tags": ["fish", "pizza"]"#), 0.15),
            (&call(r#""tags": ["fish"], "open": true"#), 0.25),
            (&call(r#""tags": ["fish"]"#), 0.2),
        ])
    };
    let tools = json!([{"name": "find", "parameters": {"type": "object"}}]);
    let call = |question| {
        let (chat, tools) =
            (Chat::default().message("user", question), Tools::new(tools.to_string()));
        let [_, auto] = both(model, &Turn { chat, tools: Some(tools), ..Turn::default() });
        assert!(auto.text.contains(r#""open": true"#), "{}", auto.text);
        (auto.text.contains("pizza"), auto.statistics.values_left_out)
    };
    assert_eq!([call("Fish or pizzas?"), call("Fish?")], [(true, 0), (false, 1)]);
}

#[test]
fn a_further_call_must_take_something_new() {
    let model: Wishes = |_| {
        let call =
            |city: &&str| format!(r#"{{"name": "weather", "arguments": {{"city": "{city}"}}}}"#);
        let list = |cities: &[&str]| {
            format!(
                "<tool_call>[{}]</tool_call>",
                Vec::from_iter(cities.iter().map(call)).join(", ")
            )
        };
        wishes([(&list(&["Oslo", "Rome"]), 0.9), (&list(&["Oslo"]), 0.1)])
    };
    let tools = json!([{"name": "weather", "parameters": {"type": "object"}}]);
    let calls = |question| {
        let (chat, tools) =
            (Chat::default().message("user", question), Tools::new(tools.to_string()));
        let [_, auto] = both(model, &Turn { chat, tools: Some(tools), ..Turn::default() });
        (auto.text.matches("weather").count(), auto.statistics.calls_left_out)
    };
    assert_eq!([calls("Oslo and Rome?"), calls("Oslo?")], [(2, 0), (1, 1)]);
}

#[test]
fn each_field_has_the_probability_of_its_text_and_a_runner_up() {
    let model = Wishing::new(|_| {
        wishes([
            (r#"{"a": ["xy", 7]}"#, 0.6),
            (r#"{"a": ["xy", 8]}"#, 0.15),
            (r#"{"a": ["xz", 7]}"#, 0.25),
        ])
    });
    let grammar = asking("?", object_of("a", json!({"type": "array"}))).answer.unwrap().grammar;
    let options = DecodeOptions::default().temperature(0.0);
    let mut decoder = Decoder::new(&model, Some(&grammar), &[END], &options).unwrap();
    let output = decoder.sample().unwrap();
    let fields = output.fields(model.vocabulary(), &output.text);
    let rounded = fields.iter().map(|it| (&*it.pointer, (it.confidence * 1e3).round()));
    assert_eq!(Vec::from_iter(rounded), [("/a/0", 750.0), ("/a/1", 800.0)]);

    let runner_up = &decoder.runners_up(&output.tokens, fields[0].tokens.clone()).unwrap()[0];
    assert!((runner_up.probability - 0.25).abs() < 1e-4);
    decoder.set_output_prefix(&runner_up.tokens).unwrap();
    assert_eq!(decoder.sample().unwrap().text, r#"{"a": ["xz", 7]}"#);
}
