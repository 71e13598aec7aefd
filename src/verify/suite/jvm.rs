//! Maven and Gradle. A module is tested with its whole build, since it may need the others and they may need it.

use super::{Finder, Suite};
use crate::tools::ProjectPath;

pub fn suite(finder: &Finder, folder: &ProjectPath) -> Option<Suite> {
    maven(finder, folder).or_else(|| gradle(finder, folder))
}

fn maven(finder: &Finder, folder: &ProjectPath) -> Option<Suite> {
    finder.has(folder, "pom.xml").then_some(())?;
    let lists_modules = |top: &ProjectPath| finder.read(top, "pom.xml").is_some_and(|pom| pom.contains("<module>"));
    let top = folder.folders().filter(lists_modules).last().unwrap_or_else(|| folder.clone());
    let maven = if finder.has(&top, "mvnw") { "./mvnw" } else { "mvn" };
    Some(Suite::new(format!("{maven} --batch-mode --fail-at-end test"), &top))
}

fn gradle(finder: &Finder, folder: &ProjectPath) -> Option<Suite> {
    let has = |folder: &ProjectPath, stem: &str| {
        finder.has(folder, &format!("{stem}.gradle")) || finder.has(folder, &format!("{stem}.gradle.kts"))
    };
    (has(folder, "build") || has(folder, "settings")).then_some(())?;
    let top = [folder.clone()].into_iter().chain(folder.folders()).find(|top| has(top, "settings"));
    let top = top.unwrap_or_else(|| folder.clone());
    let gradle = if finder.has(&top, "gradlew") { "./gradlew" } else { "gradle" };
    Some(Suite::new(format!("{gradle} test --continue"), &top))
}
