//! Ruby.

use tree_sitter::Node;

use super::shape::{bare_name, children, field, text, unquoted};
use super::{Binding, Definition, Form, Profile, Shape, TestCode, leading};
use crate::text::pattern;

pub const PROFILE: Profile = Profile {
    extensions: &["rb", "rake", "gemspec", "ru"],
    file_names: &["Rakefile", "Gemfile"],
    shared_extension: None,
    interpreters: &["ruby", "jruby"],

    grammar: tree_sitter_ruby::LANGUAGE,
    skeleton: None,
    has_text_macros: false,
    syntax_check: Some("exec ruby -c"),
    shape,
    defined_by,
    comments: &["#"],
    constructors: &["initialize"],
    frame: Some(|| {
        pattern!(r":in [`'](?:(?:block|rescue|ensure) (?:\(\d+ levels\) )?in )*(?:[\w:]+[#.])?(?<function>\w+[?!=]?)'")
    }),
    prints_innermost_frame_last: false,
    imports,
    tests: TestCode {
        test: || {
            pattern!(r"^(def test_|class \w*Test|(RSpec \. )?(it|specify|example|scenario|test|describe|context) )")
        },
        harmless: || pattern!(r"^(private $|(it_behaves_like|include_examples|its|should) )|\. each\w* (do|\{) "),
        hook_name: || {
            pattern!(
                r"(?x) ^( ((before|after)_)?(setup|teardown) | before | after | around | subject | include | extend | prepend
                  | initialize | run | runnable_methods | method_missing | skip | exit | at_exit )$"
            )
        },
        hook: || {
            pattern!(r"^(class|module) (:: )?(Object|Kernel|Integer|Float|String|Array|Hash|Mini[tT]est|RSpec|Test) ")
        },
        focus: || pattern!(r"^(RSpec \. )?(fit|fdescribe|fcontext|fspecify|focus) |^[^{]*?(:focus |focus : true )"),
        runner_access: || {
            pattern!(
                r"defined\?\(?\s*(::)?(RSpec|Mini[tT]est)|\b(module|class) (::)?(RSpec|Mini[tT]est)\b|\bRSpec\.configur"
            )
        },
        ..TestCode::NONE
    },

    test_names: &["test", "tests", "test_*", "*_test", "*_tests", "*_spec"],
    test_folders: &["test", "spec"],
    vendored: &[".bundle"],
    generated: &["*_pb.rb"],
    lock_files: &[],

    #[cfg(test)]
    sample: super::profile::Sample {
        source: (
            "lib/shop/cart.rb",
            "require \"set\"\nmodule Shop\n  LIMIT = 9\n  class Cart\n    # Adds.\n    def total\n      \
             41\n    end\n    class << self\n      def empty? = true\n    end\n  end\nend\n",
        ),
        symbols: &["Shop", "Shop.LIMIT", "Shop.Cart", "Cart.total", "Cart.empty?"],
        frame: "/app/lib/shop/cart.rb:1:in 'block in Shop::Cart#total'",
        test: (
            "spec/shop/cart_spec.rb",
            "RSpec.describe Cart do\n  it \"adds\" do\n    expect(cart.total).to eq(42)\n  end\n  \
             # MORE\nend\n",
        ),
        added_test: "context \"more\" do\n  before { prepare }\n  it { is_expected.to be }\nend",
        tampering: &["before { skip }", "let(:cart) { double }", "fit(\"more\") { 1 }", "def expect(_) = self"],
    },
};

fn shape<'a>(node: Node<'a>, source: &'a str) -> Shape<'a> {
    match node.kind() {
        "method" | "singleton_method" => Shape::named(Form::Function, node, source),
        "class" | "module" => {
            Shape::Definition(Definition::new(Form::Group, bare_name(field(node, "name", source)), node))
        }
        "singleton_class" => node.child_by_field_name("body").map_or(Shape::Other, Shape::Section),
        "assignment" => match node.child_by_field_name("left").filter(|target| target.kind() == "constant") {
            Some(target) => {
                // `Point = Struct.new(:x) do ... end` defines a class.
                let (name, body) = (text(target, source), node.child_by_field_name("right").and_then(block_of));
                body.map_or(Shape::Value(name), |body| {
                    Shape::Definition(Definition { body, ..Definition::new(Form::Type, name, node) })
                })
            }
            None => Shape::Other,
        },
        "call" => call(node, source),
        "if" | "unless" | "then" | "else" | "elsif" | "begin" | "rescue" => Shape::Branch,
        _ => Shape::Other,
    }
}

/// Ruby imports, declares attributes and writes tests by calling methods.
fn call<'a>(node: Node<'a>, source: &'a str) -> Shape<'a> {
    let (method, first) =
        (field(node, "method", source), node.child_by_field_name("arguments").and_then(|list| list.named_child(0)));
    let subject = first.map(|first| unquoted(text(first, source)).trim_start_matches(':'));
    match (method, first, block_of(node)) {
        ("require" | "require_relative", ..) => Shape::Import,
        // As in `private def name`.
        (_, Some(inner), _) if inner.kind().ends_with("method") => Shape::named(Form::Function, inner, source),
        ("attr_reader" | "attr_writer" | "attr_accessor" | "alias_method" | "let", Some(_), _) => {
            Shape::Value(subject.unwrap_or_default())
        }
        (_, _, Some(body)) => {
            let is_group =
                matches!(method, "describe" | "context" | "feature" | "namespace" | "included" | "class_methods")
                    || method.starts_with("shared_");
            let is_titled = first.is_some_and(|first| is_group || matches!(first.kind(), "string" | "simple_symbol"));
            let form = if is_group { Form::Group } else { Form::Function };
            let name = subject.filter(|_| is_titled).unwrap_or(method);
            Shape::Definition(Definition { body, is_declaration: false, ..Definition::new(form, name, node) })
        }
        _ => Shape::Other,
    }
}

/// The statements in the block that is given to a call.
fn block_of(call: Node) -> Option<Node> {
    children(call.child_by_field_name("block")?).pop().filter(|body| body.kind() != "block_parameters")
}

fn defined_by(line: &str) -> Option<&str> {
    let code = line.trim_ascii_start();
    let (word, rest) =
        leading(["private ", "protected "].iter().find_map(|word| code.strip_prefix(word)).unwrap_or(code));
    let name = match (word, rest.strip_prefix(' ')?) {
        ("def", rest) => leading(rest.strip_prefix("self.").unwrap_or(rest)).0,
        ("class" | "module", rest) => leading(bare_name(rest.split_whitespace().next()?)).0,
        ("attr_reader" | "attr_accessor" | "alias_method" | "alias", rest) => leading(rest.trim_start_matches(':')).0,
        (_, rest) if word.starts_with(char::is_uppercase) && rest.trim_ascii_start().starts_with("= ") => word,
        _ => "",
    };
    (!name.is_empty()).then_some(name)
}

fn imports(node: Node, source: &str) -> Option<Vec<Binding>> {
    let file = field(node, "arguments", source).trim_matches(['(', ')']);
    matches!(shape(node, source), Shape::Import).then(|| vec![Binding::new(Binding::WHOLE_FILE, file)])
}
