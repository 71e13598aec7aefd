//! The conformance test: what every language's profile must achieve on its own sample.

use super::{Sample, task};
use crate::context::board::Board;
use crate::context::catalog::Catalog;
use crate::context::outline::{LONGEST_PIECE, Role};
use crate::context::{Query, rank};
use crate::lang::{self, Language};

#[test]
fn every_language_is_known_by_its_own_names() {
    for &language in Language::ALL {
        let profile = language.profile();
        let by_extension = profile.extensions.iter().flat_map(|end| [end.to_string(), end.to_uppercase()]);
        let names =
            by_extension.map(|end| format!("a.{end}")).chain(profile.file_names.iter().map(|name| name.to_string()));
        for name in names {
            assert_eq!(Language::of(&format!("v1.2/{name}")), Some(language), "{name}");
        }
        for program in profile.interpreters {
            for line in [format!("#!/usr/bin/{program}3.1 -w\r\n"), format!("#!/usr/bin/env -S {program}\n")] {
                assert_eq!(Language::detect("bin/tool", &line), Some(language), "{line}");
            }
        }
        let ((source, code), (test, _)) = (profile.sample.source, profile.sample.test);
        assert!(!language.parse(code).unwrap().root_node().has_error(), "{source}");
        assert!(lang::is_test(test) && !lang::may_be_test(source), "{test}");
    }
}

#[test]
fn every_language_has_its_symbols_outlined_under_their_owners() {
    for &language in Language::ALL {
        let sample = &language.profile().sample;
        let (path, code) = sample.source;
        for saved in [code.to_owned(), format!("\u{feff}{}", code.replace('\n', "\r\n"))] {
            let folder = Sample::with(&[(path, &saved)]);
            let mut board = Board::new(Catalog::list(&folder.project, &[]).unwrap(), LONGEST_PIECE);
            board.open([0], usize::MAX);
            let source = &board.open[&0];
            let mut found = Vec::new();
            for (index, piece) in source.pieces.iter().enumerate() {
                let holder = piece.heading.map(|heading| source.pieces[heading].name.as_str());
                let aliases = piece.aliases.iter().map(|alias| (holder, alias));
                let names = aliases.chain([(source.owner(index), &piece.name)]);
                found.extend(names.map(|(owner, name)| owner.map_or(name.clone(), |owner| format!("{owner}.{name}"))));
            }
            for symbol in sample.symbols {
                assert!(found.contains(&symbol.to_string()), "{path} lacks {symbol}: {found:?}");
            }
            assert!(source.imports().next().is_some(), "{path}");
            let total = source.pieces.iter().position(|piece| piece.name == "total" && piece.role == Role::Function);
            let comments: Vec<_> = source.marked_lines(total.unwrap()).filter(|line| line.1).collect();
            assert!(matches!(comments[..], [(line, _)] if line.contains("Adds.")), "{path}: {comments:?}");
        }
        let by_lines: Vec<_> = code.lines().filter_map(|line| lang::defined_by(Some(language), line)).collect();
        assert!(by_lines.contains(&"total") && by_lines.contains(&"Cart"), "{path}: {by_lines:?}");
    }
}

#[test]
fn every_language_has_its_stack_frames_followed() {
    for &language in Language::ALL {
        let sample = &language.profile().sample;
        let folder = Sample::with(&[sample.source, sample.test]);
        let tools = folder.tools();
        let ranking = rank::rank(&tools, &Query { log: sample.frame, ..task("it breaks") }).unwrap();
        let frames: Vec<_> = ranking.frames.iter().map(|&piece| ranking.board.label(piece)).collect();
        assert_eq!(frames, ["total"], "{}", sample.frame);
    }
}

#[test]
fn a_frame_of_the_java_library_is_not_taken_for_the_projects_file_of_that_name() {
    let folder = Sample::with(&[("src/main/java/shop/Objects.java", "class Objects {\n  void hash() {\n  }\n}\n")]);
    let frames = |log| rank::rank(&folder.tools(), &Query { log, ..task("it breaks") }).unwrap().frames.len();
    assert_eq!(frames("\tat java.base/java.util.Objects.hash(Objects.java:2)"), 0);
    assert_eq!(frames("\tat app//shop.Objects.hash(Objects.java:2)"), 1);
}

#[test]
fn a_script_without_an_extension_is_source_code() {
    let folder = Sample::with(&[("bin/deploy", "#!/usr/bin/env ruby\ndef upload_assets\n  1\nend\n")]);
    let tools = folder.tools();
    let board = rank::rank(&tools, &task("upload_assets fails")).unwrap().board;
    assert_eq!(board.catalog.files[0].kind, crate::context::kind::Kind::Source);
    assert!(board.pieces().any(|id| board.piece(id).role == Role::Function));
}

#[test]
fn a_header_is_cpp_only_if_its_text_says_so() {
    assert_eq!(Language::detect("a.h", "int class_of(void);\n"), Some(Language::C));
    assert_eq!(Language::detect("a.h", "#pragma once\nnamespace a {}\n"), Some(Language::Cpp));
}

#[test]
fn a_language_without_a_profile_is_ranked_by_lines_and_its_tests_are_known_by_their_paths() {
    let filler = super::filler("fun NAME(left: Int) {\n    println(left)\n}\n\n", "other", 200);
    let code = format!("{filler}fun applyDiscount(price: Int): Int {{\n    return price\n}}\n{filler}");
    let folder = Sample::with(&[("src/Prices.kt", &code), ("src/Other.kt", &filler)]);
    let pack = folder.gather(Query { budget: 1500, ..task("applyDiscount ignores the discount") });
    assert!(pack.snippets[0].text.contains("fun applyDiscount"));
    for test in ["app/CartTest.kt", "Shop.Tests/Cart.cs", "test/cart_test.exs", "lib/cart_spec.lua", "Tests/A/B.swift"]
    {
        assert!(lang::is_test(test), "{test}");
    }
    for other in ["app/Contest.kt", "src/main/java/org/test/AbTest.java", "docs/latest.md", "shop/spec.py"] {
        assert!(!lang::may_be_test(other), "{other}");
    }
}
