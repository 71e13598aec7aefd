//! PHPUnit.

use super::{Finder, Suite};
use crate::tools::ProjectPath;
use crate::verify::pattern;

pub fn suite(finder: &Finder, folder: &ProjectPath) -> Option<Suite> {
    let phpunit = if finder.has(folder, "vendor/bin/phpunit") { "vendor/bin/phpunit" } else { "phpunit" };
    if ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"].iter().any(|name| finder.has(folder, name)) {
        return Some(Suite::new(phpunit, folder));
    }
    let holds_tests = |place: &&str| {
        finder.has(folder, place) && !finder.files(&folder.join(place), pattern!(r"Test\.php$")).is_empty()
    };
    ["tests", "test"].into_iter().find(holds_tests).map(|place| Suite::new(format!("{phpunit} {place}"), folder))
}
