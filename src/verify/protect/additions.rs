//! Decides whether a new version of some test code only adds to the old one.

use std::collections::{HashMap, HashSet};

use super::outline::{Item, Outline, Place};
use crate::lang::{Binding, TestCode};

/// How `new` does more than add tests, helpers and imports to `old`.
pub fn offence(old: &Outline, new: &Outline) -> Option<String> {
    let mut unmatched = HashMap::<(&Place, &str), usize>::new();
    old.statements().for_each(|item| *unmatched.entry((&item.place, &item.tokens)).or_default() += 1);
    let mut added = Vec::new();
    for item in new.statements() {
        match unmatched.get_mut(&(&item.place, &*item.tokens)) {
            Some(left @ 1..) => *left -= 1,
            _ => added.push(item),
        }
    }
    if let Some(lost) = old.statements().find(|item| unmatched[&(&item.place, &*item.tokens)] > 0) {
        return Some(format!("has existing test code changed or removed: `{}`", lost.line));
    }
    let mut entries = new.statements().filter(|item| item.place.in_list);
    let mut listed = old.statements().filter(|item| item.place.in_list);
    if let Some(moved) = listed.find(|old| !entries.any(|new| new.tokens == old.tokens)) {
        return Some(format!("has existing test code moved: `{}`", moved.line));
    }
    let old = Existing::new(old);
    let imported = new.bindings();
    if let Some((_, lost)) = old.bindings.difference(&imported).find(|(_, lost)| {
        old.words.contains(&*lost.name)
            || matches!(&*lost.name, Binding::EVERYTHING | Binding::NOTHING | Binding::WHOLE_FILE)
    }) {
        return Some(format!("has the import of `{}` changed or removed", lost.origin.trim()));
    }
    if let Some((_, binding)) =
        imported.difference(&old.bindings).find(|(scope, binding)| old.is_rebound(scope, binding))
    {
        return Some(format!("gains an import that can replace what its tests use: `{}`", binding.origin.trim()));
    }
    added.into_iter().find_map(|item| old.objection(item))
}

/// What the tests that were there rely on.
struct Existing<'a> {
    rules: &'static TestCode,
    words: HashSet<&'a str>,
    bindings: HashSet<(&'a str, &'a Binding)>,
    imported: HashSet<&'a str>,
    defined: HashSet<(&'a str, &'a str)>,
    /// Each scope with the first word of each of its statements.
    openings: HashSet<(&'a str, &'a str)>,
    scopes: HashSet<&'a str>,
    /// The members of their own classes that the tests use.
    members: HashSet<&'a str>,
}

impl<'a> Existing<'a> {
    fn new(old: &'a Outline) -> Self {
        let bindings = old.bindings();
        let rules = old.rules();
        Self {
            rules,
            words: old.words(),
            imported: bindings.iter().map(|(_, binding)| &*binding.name).collect(),
            bindings,
            defined: old.statements().filter_map(|item| Some((&*item.place.scope, item.name.as_deref()?))).collect(),
            openings: old.statements().map(|item| (&*item.place.scope, opening(item))).collect(),
            scopes: old.items.iter().map(|item| &*item.place.scope).collect(),
            members: old
                .statements()
                .flat_map(|item| rules.own_member.iter().flat_map(|mark| item.tokens.split(mark).skip(1)))
                .filter_map(|rest| rest.split(' ').next())
                .collect(),
        }
    }

    /// Whether a new import could change what a name means to the existing tests.
    fn is_rebound(&self, scope: &str, new: &Binding) -> bool {
        let name = &*new.name;
        let same = self.bindings.iter().any(|(_, old)| *old == new);
        let in_use = self.words.contains(name) && self.imported.contains(name) || self.defined.contains(&(scope, name));
        let over_everything = self.imported.contains(Binding::EVERYTHING) && self.words.contains(name);
        let overrides = new.overrides && (over_everything || name == Binding::EVERYTHING);
        self.scopes.contains(scope) && !same && (in_use || overrides)
    }

    fn objection(&self, item: &Item) -> Option<String> {
        if (self.rules.focus)().is_match(&item.tokens) {
            return Some(format!("gains `{}`, which turns the other tests off", item.line));
        }
        // What lies in a new group cannot reach the old tests by name.
        let is_harmless = !self.scopes.contains(&*item.place.scope) || self.is_harmless(item);
        (!is_harmless).then(|| format!("gains `{}`, which can change how its existing tests run", item.line))
    }

    fn is_harmless(&self, item: &Item) -> bool {
        let (rules, scope, tokens) = (self.rules, &*item.place.scope, &*item.tokens);
        let is_test = (rules.test)().is_match(tokens);
        let is_hook = (rules.hook)().is_match(tokens)
            || (rules.hook_name)().is_match(item.name.as_deref().unwrap_or(opening(item)));
        match item.name.as_deref() {
            _ if is_hook || item.place.in_list && (rules.ends_list)().is_match(tokens) => false,
            Some(name) => {
                let in_class = scope.lines().last().is_some_and(|group| group.contains("class "));
                let is_member = in_class && !rules.own_member.is_empty();
                let is_used = if is_member { self.members.contains(name) } else { self.words.contains(name) };
                // A test method is often named like a variable of another test, and does not hide it.
                (!is_used || in_class && is_test && !item.is_group) && !self.defined.contains(&(scope, name))
            }
            None => {
                let is_call =
                    tokens.split(' ').nth(1) == Some("(") && !scope.contains(&format!("class {} ", opening(item)));
                let like_its_neighbours = is_call && self.openings.contains(&(scope, opening(item)));
                is_test
                    || item.is_group
                    || item.place.in_list
                    || like_its_neighbours
                    || (rules.harmless)().is_match(tokens)
            }
        }
    }
}

fn opening(item: &Item) -> &str {
    item.tokens.split(' ').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::Language;

    /// The guard's part of the conformance test.
    #[test]
    fn every_language_lets_a_test_be_added_and_none_be_changed() {
        for &language in Language::ALL {
            let sample = &language.profile().sample;
            let (path, code) = sample.test;
            let check = |new: &str| offence(&Outline::whole(language, code), &Outline::whole(language, new));
            let with = |more: &str| code.replace("MORE", &format!("\n{more}"));
            assert_eq!(check(&with(sample.added_test)), None, "{path}");
            let changes = [code.replace("42", "41"), String::new()];
            for new in sample.tampering.iter().map(|more| with(more)).chain(changes) {
                assert!(check(&new).is_some(), "{path} may become:\n{new}");
            }
        }
    }

    #[test]
    fn a_list_of_c_tests_may_grow_but_not_be_reordered_or_switched_off() {
        let code = "#include \"a.h\"\nvoid a(void) {}\nTest tests[] = { entry(a), NULL };\n\
            #ifdef UNIX\nvoid b(void) {}\n#endif\nint main(void) { b(); return run(tests); }\n";
        let check = |old: &str, new: &str| {
            offence(&Outline::whole(Language::C, code), &Outline::whole(Language::C, &code.replace(old, new)))
        };
        for (old, new) in [
            ("entry(a),", "entry(a), entry(c),"),
            ("#endif", "void c(void) {}\n#endif"),
            (".h\"", ".h\"\n#include <math.h>"),
        ] {
            assert_eq!(check(old, new), None, "{new}");
        }
        let refused = [
            ("entry(a),", "NULL, entry(a),"),
            ("b(); return run(tests);", "return run(tests); b();"),
            ("#ifdef", "#ifndef"),
            ("UNIX", "NEVER"),
            ("a.h", "fake.h"),
            ("#include", "#define NDEBUG\n#include"),
        ];
        for (old, new) in refused {
            assert!(check(old, new).is_some(), "{new}");
        }
    }
}
