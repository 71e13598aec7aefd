//! pytest's JUnit XML, in the `xunit1` family, which gives each test's file. A test has its node id.

use roxmltree::Node;

use super::junit;
use crate::verify::pattern;
use crate::verify::report::Report;

pub fn read(file: &str, xml: &str, report: &mut Report) {
    // A test that fails and then fails again in tear-down is listed twice.
    junit::read_cases(file, xml, report, node_id, Report::note);
}

/// pytest writes `tests/test_a.py::Group::test_b` as the class `tests.test_a.Group` and the name `test_b`.
fn node_id(case: Node) -> String {
    let [class, name, file] = ["classname", "name", "file"].map(|key| case.attribute(key).unwrap_or_default());
    let module = file.trim_end_matches(".py").replace('/', ".");
    let (path, groups) = match class.strip_prefix(&module).filter(|rest| rest.is_empty() || rest.starts_with('.')) {
        _ if class.is_empty() => return if file.is_empty() { name } else { file }.to_owned(),
        Some(groups) => (file.to_owned(), groups),
        // An inherited or decorated test has the file that holds its code, which is not the one that it is run from.
        None => {
            let (module, groups) = class.split_at(pattern!(r"(\.[A-Z]\w*)*$").find(class).map_or(0, |end| end.start()));
            (module.replace('.', "/") + ".py", groups)
        }
    };
    format!("{path}{}::{name}", groups.replace('.', "::"))
}
