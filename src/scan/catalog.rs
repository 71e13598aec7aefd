//! The rules of one language, arranged for looking up names.

use std::sync::OnceLock;

use super::flow::Origin;
use super::names::NameTable;
use super::prefilter::Prefilter;
use super::rules::{Effect, Flow, Rule, Rules, Sink, covers};
use crate::lang::Language;

/// What the rules say about a function.
#[derive(Clone, Copy)]
pub enum Role<'r> {
    Effect(Effect),
    Sink(&'r Rule, &'r Sink),
    /// Its result is safe from the weakness with this CWE.
    Cleans(u32),
    /// Its result is not safe from the weakness with this CWE, even if its operands were.
    Undoes(u32),
    /// It is true when its first operand is safe from the weakness with this CWE.
    Checks(u32),
}

pub struct Catalog<'r> {
    pub sources: NameTable<'r, Origin>,
    pub calls: NameTable<'r, Role<'r>>,
    pub sets: NameTable<'r, (&'r Rule, &'r Sink)>,
    rules: Vec<&'r Rule>,
    flows: Vec<&'r Flow>,
    prefilter: OnceLock<Prefilter<'r>>,
}

/// The catalog of each language, made when its first file is met.
pub struct Catalogs<'r> {
    rules: &'r Rules,
    by_language: [OnceLock<Catalog<'r>>; Language::ALL.len()],
}

impl<'r> Catalogs<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        Self { rules, by_language: Default::default() }
    }

    pub fn of(&self, language: Language) -> &Catalog<'r> {
        self.by_language[language as usize].get_or_init(|| Catalog::new(self.rules, language))
    }
}

impl<'r> Catalog<'r> {
    fn new(rules: &'r Rules, language: Language) -> Self {
        let (mut sources, mut calls, mut sets) = (NameTable::new(), NameTable::new(), NameTable::new());
        let flows: Vec<_> = rules.flows.iter().filter(|flow| covers(&flow.languages, language)).collect();
        let rules: Vec<_> = rules.rules.iter().filter(|rule| covers(&rule.languages, language)).collect();
        for flow in &flows {
            sources.add(&flow.request, Origin::Request);
            sources.add(&flow.input, Origin::Input);
            for (effect, patterns) in &flow.calls {
                calls.add(patterns, Role::Effect(*effect));
            }
        }
        for &rule in &rules {
            calls.add(&rule.cleaners, Role::Cleans(rule.cwe));
            calls.add(&rule.undone_by, Role::Undoes(rule.cwe));
            calls.add(&rule.checks, Role::Checks(rule.cwe));
            for sink in &rule.sinks {
                calls.add(&sink.calls, Role::Sink(rule, sink));
                sets.add(&sink.sets, (rule, sink));
            }
        }
        Self { sources, calls, sets, rules, flows, prefilter: OnceLock::new() }
    }

    pub fn prefilter(&self) -> &Prefilter<'r> {
        self.prefilter.get_or_init(|| Prefilter::new(&self.rules, &self.flows))
    }

    pub fn has_effect(&self, name: &str, effect: Effect) -> bool {
        self.calls.get(name, "").iter().any(|role| matches!(role, Role::Effect(found) if *found == effect))
    }
}
