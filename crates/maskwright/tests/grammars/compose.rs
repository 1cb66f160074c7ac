//! Composition, markers and thinking.

use fastrand::Rng;
use maskwright::{Grammar, Thinking, ThinkingMode};

use crate::support::{allowed, bytes, check, matcher, scaled, takes, token, tokens, walk};

fn yes_or_no(thinking: &Thinking) -> Grammar {
    Grammar::think(thinking, &Grammar::choice(["yes", "no"]).unwrap()).unwrap()
}

#[test]
fn grammars_of_every_kind_compose() -> maskwright::Result<()> {
    let nested = Grammar::gbnf(r#"root ::= "(" root? ")""#)?;
    let word = Grammar::regex("(?!no$)[a-z]{2,3}")?;
    let item = Grammar::alternatives([&nested, &word, &Grammar::lark("start: /[0-9]+/")?])?;
    let list = Grammar::sequence([&item, &Grammar::literal(",")?])?.repeat(1, Some(3))?;
    check(&list, &["(()),", "not,12,(),"], &["", "no,", "a,", "abcd,", "1,1,1,1,", "((),"]);
    for seed in 0..20 {
        check(&list, &[&walk(&list, 9, &mut Rng::with_seed(seed))], &[]);
    }
    let tagged = Grammar::sequence([&Grammar::token("<pad>")?, &Grammar::token_id(token("ab"))?])?;
    assert!(takes(&tagged, "<pad>|ab") && !takes(&tagged, "<pad>|a|b"));
    assert_eq!(matcher(&tagged).forced_tokens()?, tokens("<pad>|ab"));
    Ok(())
}

#[test]
fn free_text_agrees_with_searching_the_text() {
    let random = &mut Rng::with_seed(4);
    let mut word = |length| {
        (0..random.usize(length))
            .map(|_| ['a', 'b', 'é'][random.usize(..5) / 2])
            .collect::<String>()
    };
    for _ in 0..scaled(60) {
        let (marker, other) = (word(1..4), word(1..4));
        let until = Grammar::text_until(&marker).unwrap();
        let without = Grammar::free_text(&[&marker, &other]).unwrap();
        for _ in 0..40 {
            let text = word(0..7);
            let ends_at_first =
                text.find(&marker).is_some_and(|at| at + marker.len() == text.len());
            assert_eq!(
                until.check(text.as_bytes()).unwrap().is_none(),
                ends_at_first,
                "{text} until {marker}"
            );
            let is_free = !text.contains(&marker) && !text.contains(&other);
            assert_eq!(
                without.check(text.as_bytes()).unwrap().is_none(),
                is_free,
                "{text} without {marker}, {other}"
            );
        }
    }
}

#[test]
fn a_marker_is_a_special_token_or_text_in_any_split() {
    let turn = yes_or_no(&Thinking::default());
    for output in
        ["<think>|ab|</think>|yes", "<|think|><|/|think|>y|e|s", "<think>|.</|think|>\n|\n|no"]
    {
        assert!(takes(&turn, output), "{output}");
    }
    for output in
        ["yes", "<think>|yes", "<think>|<pad>|</think>|yes", "<think>|</think>|a|</think>|yes"]
    {
        assert!(!takes(&turn, output), "{output}");
    }
}

#[test]
fn thinking_is_required_optional_or_already_opened() {
    let outputs = ["<think>a</think>no", "no", "a</think>no"];
    let modes = [
        (ThinkingMode::Required, [true, false, false]),
        (ThinkingMode::Optional, [true, true, false]),
        (ThinkingMode::Opened, [true, false, true]),
    ];
    for (mode, expected) in modes {
        let turn = yes_or_no(&Thinking::default().mode(mode));
        assert_eq!(
            outputs.map(|output| turn.check(output.as_bytes()).unwrap().is_none()),
            expected
        );
    }
    let optional = Thinking::default().mode(ThinkingMode::Optional);
    assert_eq!(outputs.map(|output| optional.split(output))[..2], [("a", "no"), ("", "no")]);
    assert!(yes_or_no(&optional).warnings().is_empty());
}

#[test]
fn the_marker_is_forced_when_the_thought_is_out_of_tokens() {
    for (mode, opening) in
        [(ThinkingMode::Required, &[token("<think>")][..]), (ThinkingMode::Opened, &[])]
    {
        for limit in 0..4 {
            let mut matcher =
                matcher(&yes_or_no(&Thinking::default().mode(mode).max_tokens(limit)));
            for token in opening.iter().copied().chain((0..limit).map(|_| token("abc"))) {
                assert!(
                    allowed(&mut matcher).contains(&token) && matcher.accept_token(token).unwrap()
                );
            }
            let next = allowed(&mut matcher);
            assert!(next.contains(&token("</think>")));
            assert!(next.iter().all(|&token| b"</think>".starts_with(bytes(token))), "{limit}");
            if limit > 0 {
                matcher.rollback(1).unwrap();
                assert!(allowed(&mut matcher).contains(&token("abc")));
            }
        }
    }
}

#[test]
fn checking_a_text_does_not_count_its_bytes_as_tokens() {
    let turn = yes_or_no(&Thinking::default().max_tokens(20));
    let thought = "<think>Seven has no factors other than one and itself.</think>";
    check(&turn, &[&format!("{thought}yes")], &[&format!("{thought}maybe")]);
}

#[test]
fn a_long_list_of_literals_is_one_choice() -> maskwright::Result<()> {
    // As a network, these would unroll to more states than the limit allows.
    let name = |n| format!("{n:0>640}");
    let names = (0..2000).map(|n| Grammar::literal(&name(n))).collect::<Result<Vec<_>, _>>()?;
    check(&Grammar::alternatives(&names)?, &[&name(1999)], &[&name(2000)]);
    Ok(())
}

#[test]
fn a_thought_that_runs_out_inside_a_character_finishes_it() {
    let mut matcher =
        matcher(&yes_or_no(&Thinking::default().mode(ThinkingMode::Opened).max_tokens(1)));
    assert!(matcher.accept_token(0xC3).unwrap());
    assert_eq!(allowed(&mut matcher), (0x80..0xC0).collect::<Vec<_>>());
    assert!(matcher.accept_token(0xA9).unwrap());
    assert!(
        !matcher.accept_token(token("a")).unwrap()
            && matcher.accept_token(token("</think>")).unwrap()
    );
}

#[test]
fn drafts_and_rollback_cross_every_boundary() {
    let mut matcher = matcher(&yes_or_no(&Thinking::default().max_tokens(2)));
    let draft = tokens("<think>|a|b|</think>|yes|<end>");
    assert_eq!(matcher.validate_tokens(&draft).unwrap(), 6);
    assert_eq!(matcher.validate_tokens(&tokens("<think>|a|</think>|a")).unwrap(), 3);
    let mut masks = Vec::new();
    for &token in &draft {
        masks.push(allowed(&mut matcher));
        assert!(matcher.accept_token(token).unwrap());
    }
    while let Some(mask) = masks.pop() {
        matcher.rollback(1).unwrap();
        assert_eq!(allowed(&mut matcher), mask);
    }
}

#[test]
fn thinking_leaves_room_for_the_answer() {
    for seed in 0..scaled(60) {
        let random = &mut Rng::with_seed(seed);
        let close = random.choice(["</think>", "aa", "\n\n"]).unwrap();
        let thinking = Thinking::default().markers("<think>", close).max_tokens(random.u32(..8));
        let output = walk(&yes_or_no(&thinking), random.usize(8..16), random);
        assert!(matches!(thinking.split(&output).1, "yes" | "no"), "{output:?}");
    }
}
