use super::*;

fn codebase(files: &[(&str, &str)]) -> Codebase {
    Codebase::of(files.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect())
}

fn containing(code: &Codebase, text: &str) -> UnitId {
    code.ids().find(|&id| code.text(id).contains(text)).unwrap_or_else(|| panic!("no unit holds {text}"))
}

#[test]
fn a_handler_comes_with_the_guard_that_it_calls_in_every_language() {
    for (extension, handler, guard) in [
        ("py", "def show(id):\n    check_owner(id)\n", "def check_owner(id):\n    DENY\n"),
        ("js", "app.get('/', (req) => {\n  checkOwner(req)\n})\n", "function checkOwner(req) {\n  DENY\n}\n"),
        (
            "ts",
            "export const show = (id: string) => {\n  checkOwner(id)\n}\n",
            "export function checkOwner(id: string) {\n  DENY\n}\n",
        ),
        (
            "tsx",
            "export function Show() {\n  return checkOwner(<a/>)\n}\n",
            "export const checkOwner = (id) => {\n  DENY\n}\n",
        ),
        ("go", "package a\nfunc Show() {\n\tcheckOwner()\n}\n", "package a\nfunc checkOwner() {\n\tDENY()\n}\n"),
        ("rs", "fn show() {\n    check_owner();\n}\n", "pub fn check_owner() {\n    DENY\n}\n"),
        (
            "java",
            "class A {\n  void show() {\n    B.checkOwner();\n  }\n}\n",
            "class B {\n  static void checkOwner() {\n    DENY();\n  }\n}\n",
        ),
        ("c", "void show(void) {\n  check_owner();\n}\n", "void check_owner(void) {\n  DENY;\n}\n"),
        ("cpp", "void A::show() {\n  check_owner();\n}\n", "void check_owner() {\n  DENY;\n}\n"),
        (
            "rb",
            "class A\n  def show\n    check_owner\n  end\nend\n",
            "module B\n  def check_owner\n    DENY\n  end\nend\n",
        ),
        ("php", "<?php\nfunction show() {\n  checkOwner();\n}\n", "<?php\nfunction checkOwner() {\n  DENY;\n}\n"),
    ] {
        let code = codebase(&[(&format!("a.{extension}"), handler), (&format!("b.{extension}"), guard)]);
        let parts = code.parts(&[containing(&code, "wner")], 8000);
        assert!(parts[0].context.contains(&containing(&code, "DENY")), "{extension}");
    }
}

#[test]
fn a_handler_depends_on_its_route_and_middleware_but_not_on_other_routes() {
    let handlers = "export function showNote(req) {\n  return load(req.params.id)\n}\n";
    let routes = "router.use(requireLogin)\nrouter.get('/notes/:id', showNote)\nrouter.get('/about', about)\n";
    let digest = |routes: &str| {
        let code = codebase(&[("handlers.js", handlers), ("routes.js", routes)]);
        code.digest(containing(&code, "load(")).to_owned()
    };
    assert_eq!(digest(routes), digest(&routes.replace("/about", "/help")));
    assert_ne!(digest(routes), digest(&routes.replace("router.use(requireLogin)\n", "")));
    assert_ne!(digest(routes), digest(&routes.replace("', showNote", "', onlyAdmins, showNote")));
}

#[test]
fn every_line_of_long_or_unknown_code_is_in_one_part_that_fits() {
    let routes = String::from_iter(
        (0..900).map(|number| format!("  app.on('/{number}', (call) => {{\n    answer(call, {number})\n  }})\n")),
    );
    let files = [
        ("routes.js", format!("module.exports = (app) => {{\n{routes}}}\n")),
        ("App.kt", routes.clone()),
        ("page.mako", format!("${{x}}\n{routes}")),
    ];
    let code = Codebase::of(files.map(|(path, text)| (path.to_owned(), text)).into());
    let parts = code.parts(&Vec::from_iter(code.ids()), 4000);
    assert!(parts.iter().all(|part| part.reviewed.iter().map(|&id| code.tokens(id)).sum::<usize>() <= 4000));
    let reviewed = parts.iter().flat_map(|part| &part.reviewed);
    assert_eq!(reviewed.map(|&id| code.text(id).matches("answer(").count()).sum::<usize>(), 3 * 900);
}

#[test]
fn a_claim_is_read_as_models_write_it() {
    let code = codebase(&[("a.py", "def show(id):\n    return load(id)\n")]);
    let shown = code.shown(&code.parts(&[0], 8000)[0]);
    let text = "<FLAW cwe='CWE-639' line=\"2-3\" path=\"./a.py\" severity=High>It quotes\n<finish status=\"need\">x</finish></flaw>";
    let reply = Reply::read(text, &shown, "a/b");
    assert!(reply.is_done && reply.asks.is_empty());
    assert_eq!(
        (reply.flaws[0].cwe, reply.flaws[0].offset, reply.flaws[0].severity),
        (Some(639), 1, crate::task::Severity::High)
    );
}

#[test]
fn a_claim_may_leave_out_the_folders_if_only_one_file_fits() {
    let text = "def show(id):\n    return load(id)\n";
    for (paths, flaws) in [(["app/views.py", "app/my_views.py"], 1), (["app/views.py", "api/views.py"], 0)] {
        let code = codebase(&paths.map(|path| (path, text)));
        let shown = code.shown(&code.parts(&[0, 1], 8000)[0]);
        assert_eq!(Reply::read("<flaw path=\"views.py\" line=\"2\">Open.</flaw>", &shown, "a/b").flaws.len(), flaws);
    }
}

#[test]
fn indentation_is_a_change_only_where_it_has_a_meaning() {
    let digest = |path: &str, text: &str| codebase(&[(path, text)]).digest(0).to_owned();
    let python = "def drop(user):\n    if user.is_admin:\n        log(user)\n        delete(user)\n";
    assert_ne!(digest("a.py", python), digest("a.py", &python.replace("    delete", "delete")));
    assert_eq!(digest("a.py", python), digest("a.py", &python.replace("log(user)\n", "log( user )\n\n")));
    let script = "function drop(user) {\n  remove(user)\n}\n";
    assert_eq!(digest("a.js", script), digest("a.js", &script.replace("  ", "\t")));
}

#[test]
fn a_common_word_leads_only_to_a_class_that_the_file_names() {
    let store = ("lib/store.py", "class Store:\n    def get(self):\n        return READ\n");
    for (import, is_linked) in [("", false), ("from lib import Store\n", true)] {
        let code = codebase(&[store, ("app/views.py", &format!("{import}def show(it):\n    return it.get()\n"))]);
        assert_eq!(code.links.uses[containing(&code, "it.get")].contains(&containing(&code, "READ")), is_linked);
    }
}

#[test]
fn the_first_line_of_a_php_template_is_read_and_an_import_is_not() {
    let code = codebase(&[("a.php", "<?= $name ?>\n\n<?= footer() ?>\n"), ("b.php", "<?php\nuse Shop;\n\nrun();\n")]);
    let has = |text| code.ids().any(|id| code.text(id).contains(text));
    assert!(has("$name") && !has("Shop"));
}

#[test]
fn a_class_that_is_asked_for_comes_with_the_classes_inside_it() {
    let code =
        codebase(&[("forms.py", "class Form:\n    class Meta:\n        def fields(self):\n            return ALL\n")]);
    let (found, _) = code.look(&[crate::context::Ask::Path("Form".into())], |_| false, 1000);
    assert!(found.contains(&containing(&code, "ALL")));
}
