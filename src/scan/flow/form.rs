//! The grammars, reduced to the few forms that matter to the flow of values.

use super::syntax::Node;
use crate::lang::Language;

pub enum Form<'t> {
    /// Nothing flows through it: a comment, a type.
    Inert,
    Literal,
    /// A string, perhaps with expressions in it.
    Text,
    Name,
    Member {
        object: Node<'t>,
        property: Node<'t>,
    },
    Index {
        object: Node<'t>,
        key: Node<'t>,
    },
    Call {
        callee: Node<'t>,
        arguments: Option<Node<'t>>,
    },
    /// A Java call, which has no node for its callee.
    Method {
        object: Option<Node<'t>>,
        name: Node<'t>,
    },
    /// A class, or Rust's `impl`, with its body.
    Class(Node<'t>),
    GoType,
    /// Java variables or fields of this type.
    Declare(Node<'t>),
    DefaultExport(Node<'t>),
    Yield,
    Macro {
        name: Node<'t>,
        tokens: Node<'t>,
    },
    /// It has the value of this node.
    Wrapper(Node<'t>),
    Not(Node<'t>),
    /// It turns this node into a number, or something as harmless.
    Number(Node<'t>),
    Binary {
        left: Node<'t>,
        operator: Node<'t>,
        right: Node<'t>,
    },
    /// A list or an object, whose entries are this node's children.
    Collection(Node<'t>),
    Pair {
        key: Node<'t>,
        value: Node<'t>,
    },
    Assign {
        target: Node<'t>,
        value: Option<Node<'t>>,
        declares: bool,
    },
    Append {
        target: Node<'t>,
        value: Node<'t>,
    },
    If {
        condition: Node<'t>,
        then: Node<'t>,
        otherwise: Option<Node<'t>>,
    },
    /// A `switch` or a `match`, whose arms are the children of `arms`.
    Cases {
        subject: Option<Node<'t>>,
        arms: Node<'t>,
    },
    /// `target` takes each item of `source` in turn.
    Each {
        target: Node<'t>,
        source: Node<'t>,
    },
    /// Its children may or may not run.
    Optional,
    Comprehension,
    Function,
    Import,
    Assert(Node<'t>),
    Return,
    Exit,
    Continue,
    /// Its children run in order, and it has the value of the last.
    Sequence,
}

pub fn form(node: Node<'_>, language: Language) -> Form<'_> {
    known_form(node, language).unwrap_or(Form::Sequence)
}

fn known_form(node: Node<'_>, language: Language) -> Option<Form<'_>> {
    let field = |name: &str| node.field(name);
    let member = |object, property| Some(Form::Member { object: field(object)?, property: field(property)? });
    let assign = |target, value, declares| Some(Form::Assign { target: field(target)?, value: field(value), declares });
    let is_python = language == Language::Python;
    if let Some(form) = (language == Language::Java).then(|| java_form(node)).flatten() {
        return Some(form);
    }
    Some(match node.kind() {
        "identifier"
        | "shorthand_property_identifier"
        | "this"
        | "self"
        | "super"
        | "type_identifier"
        | "package_identifier"
        | "primitive_type"
        | "predefined_type"
        | "crate" => Form::Name,
        "string"
        | "template_string"
        | "concatenated_string"
        | "interpreted_string_literal"
        | "raw_string_literal"
        | "string_literal" => Form::Text,
        "integer" | "float" | "number" | "true" | "false" | "none" | "null" | "undefined" | "nil" | "regex"
        | "int_literal" | "float_literal" | "rune_literal" | "integer_literal" | "boolean_literal" | "char_literal" => {
            Form::Literal
        }

        "attribute" if is_python => member("object", "attribute")?,
        "member_expression" => member("object", "property")?,
        "selector_expression" => member("operand", "field")?,
        "field_expression" => member("value", "field")?,
        "scoped_identifier" | "scoped_type_identifier" => member("path", "name")?,
        "qualified_type" => member("package", "name")?,
        "nested_type_identifier" => member("module", "name")?,
        "slice_expression" if node.first() == node.last() => Form::Wrapper(node.first()?),
        "subscript" | "subscript_expression" | "index_expression" | "slice_expression" => {
            Form::Index { object: node.first()?, key: node.last()? }
        }
        "call" | "call_expression" => Form::Call { callee: field("function")?, arguments: field("arguments") },
        "new_expression" => Form::Call { callee: field("constructor")?, arguments: field("arguments") },
        "macro_invocation" => Form::Macro { name: field("macro")?, tokens: node.last()? },

        "as_expression"
        | "satisfies_expression"
        | "non_null_expression"
        | "type_assertion_expression"
        | "generic_function"
        | "generic_type"
        | "interpolation" => Form::Wrapper(node.first()?),
        // Go's `decode[Order](r)` reads like a conversion.
        "type_conversion_expression" if field("type")?.kind() == "generic_type" => {
            Form::Call { callee: field("type")?, arguments: field("operand") }
        }
        "type_conversion_expression" | "reference_expression" | "type_assertion" => Form::Wrapper(node.last()?),
        "expression_list" if node.children().count() == 1 => Form::Wrapper(node.first()?),
        "not_operator" => Form::Not(node.last()?),
        "unary_expression" if node.tokens().next()?.kind() == "!" => Form::Not(node.last()?),
        "unary_expression" if ["+", "-", "~", "typeof"].contains(&node.tokens().next()?.kind()) => {
            Form::Number(node.last()?)
        }
        "binary_operator" | "boolean_operator" | "binary_expression" => {
            Form::Binary { left: field("left")?, operator: field("operator")?, right: field("right")? }
        }
        "comparison_operator" if node.children().count() > 2 => Form::Sequence,
        "comparison_operator" => {
            Form::Binary { left: node.first()?, operator: field("operators")?, right: node.last()? }
        }

        "list" | "tuple" | "set" | "dictionary" | "array" | "object" | "array_expression" | "tuple_expression"
        | "expression_list" | "literal_value" => Form::Collection(node),
        "composite_literal" | "struct_expression" => Form::Collection(field("body")?),
        "pair" | "keyword_argument" | "keyed_element" | "field_initializer" | "jsx_attribute" => {
            Form::Pair { key: node.first()?, value: node.last()? }
        }

        "assignment_statement" if field("operator")?.kind() != "=" => {
            Form::Append { target: field("left")?, value: field("right")? }
        }
        "augmented_assignment" | "augmented_assignment_expression" | "compound_assignment_expr" => {
            Form::Append { target: field("left")?, value: field("right")? }
        }
        "assignment" | "assignment_expression" | "assignment_statement" => assign("left", "right", false)?,
        "short_var_declaration" => assign("left", "right", true)?,
        "named_expression" | "variable_declarator" => assign("name", "value", false)?,
        "var_spec" | "const_spec" | "const_item" | "static_item" => assign("name", "value", true)?,
        "let_declaration" | "let_condition" => assign("pattern", "value", true)?,
        "as_pattern" => Form::Assign { target: field("alias")?, value: node.first(), declares: false },

        "if_statement" | "if_expression" | "elif_clause" | "ternary_expression" => Form::If {
            condition: field("condition")?,
            then: field("consequence")?,
            otherwise: match node.kind() {
                "elif_clause" => node.next_named_sibling(),
                _ => field("alternative"),
            },
        },
        "conditional_expression" => {
            Form::If { condition: node.children().nth(1)?, then: node.first()?, otherwise: node.last() }
        }
        "switch_statement" | "match_expression" => Form::Cases { subject: field("value"), arms: field("body")? },
        "match_statement" => Form::Cases { subject: field("subject"), arms: field("body")? },
        "expression_switch_statement" | "type_switch_statement" | "select_statement" => {
            Form::Cases { subject: field("value"), arms: node }
        }
        "for_in_clause" | "range_clause" | "for_in_statement" => {
            Form::Each { target: field("left")?, source: field("right")? }
        }
        "for_statement" if is_python => Form::Each { target: field("left")?, source: field("right")? },
        "for_expression" => Form::Each { target: field("pattern")?, source: field("value")? },
        "for_statement" | "while_statement" | "while_expression" | "loop_expression" | "do_statement"
        | "except_clause" | "catch_clause" => Form::Optional,
        "list_comprehension" | "set_comprehension" | "dictionary_comprehension" | "generator_expression" => {
            Form::Comprehension
        }

        "function_definition"
        | "lambda"
        | "function_declaration"
        | "function_expression"
        | "arrow_function"
        | "method_definition"
        | "generator_function"
        | "generator_function_declaration"
        | "method_declaration"
        | "func_literal"
        | "function_item"
        | "closure_expression" => Form::Function,
        "class_definition"
        | "class_declaration"
        | "abstract_class_declaration"
        | "class"
        | "impl_item"
        | "interface_declaration" => Form::Class(field("body")?),
        "type_spec" => Form::GoType,
        "public_field_definition" => assign("name", "value", false)?,
        "field_definition" => assign("property", "value", false)?,
        "export_statement" => Form::DefaultExport(field("value")?),
        "yield" | "yield_expression" => Form::Yield,
        "import_statement" | "import_from_statement" | "import_spec" | "use_declaration" => Form::Import,
        "assert_statement" => Form::Assert(node.first()?),
        "return_statement" | "return_expression" => Form::Return,
        "raise_statement" | "throw_statement" => Form::Exit,
        "continue_statement" | "continue_expression" => Form::Continue,
        "interface_body" if language != Language::Java => Form::Inert,
        "type_alias_declaration"
        | "struct_item"
        | "enum_item"
        | "attribute_item"
        | "macro_definition"
        | "type_arguments"
        | "slice_type"
        | "map_type" => Form::Inert,
        _ => return None,
    })
}

/// The forms that Java does not share with the other grammars.
fn java_form(node: Node<'_>) -> Option<Form<'_>> {
    let field = |name: &str| node.field(name);
    Some(match node.kind() {
        "integral_type" | "floating_point_type" | "boolean_type" | "void_type" => Form::Name,
        "decimal_integer_literal"
        | "hex_integer_literal"
        | "decimal_floating_point_literal"
        | "character_literal"
        | "null_literal"
        | "class_literal" => Form::Literal,
        "field_access" => Form::Member { object: field("object")?, property: field("field")? },
        "scoped_identifier" | "scoped_type_identifier" | "method_reference" => {
            Form::Member { object: node.first()?, property: node.last()? }
        }
        "array_access" => Form::Index { object: field("array")?, key: field("index")? },
        "method_invocation" => Form::Method { object: field("object"), name: field("name")? },
        "object_creation_expression" => Form::Call { callee: field("type")?, arguments: field("arguments") },
        "cast_expression" | "array_creation_expression" => Form::Wrapper(field("value")?),
        "array_initializer" => Form::Collection(node),
        "assignment_expression" if field("operator")?.kind() != "=" => {
            Form::Append { target: field("left")?, value: field("right")? }
        }
        "local_variable_declaration" | "field_declaration" | "constant_declaration" | "resource" => {
            Form::Declare(field("type")?)
        }
        "switch_expression" => Form::Cases { subject: field("condition"), arms: field("body")? },
        "enhanced_for_statement" => Form::Each { target: field("name")?, source: field("value")? },
        "constructor_declaration" | "lambda_expression" => Form::Function,
        "enum_declaration" | "record_declaration" => Form::Class(field("body")?),
        "import_declaration" => Form::Import,
        "package_declaration" | "modifiers" | "superclass" | "super_interfaces" | "catch_formal_parameter" => {
            Form::Inert
        }
        _ => return None,
    })
}

/// Whether a statement only defines something, which runs after the statements around it if it runs at all.
pub fn is_definition(node: Node<'_>) -> bool {
    match node.kind() {
        "export_statement" => node.field("declaration").is_some_and(is_definition),
        kind => matches!(
            kind,
            "function_definition"
                | "decorated_definition"
                | "class_definition"
                | "function_declaration"
                | "generator_function_declaration"
                | "class_declaration"
                | "method_declaration"
                | "constructor_declaration"
                | "function_item"
                | "impl_item"
                | "mod_item"
        ),
    }
}
