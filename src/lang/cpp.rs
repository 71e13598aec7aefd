//! C++, which is read as C is.

use super::{Profile, c};

pub const PROFILE: Profile = Profile {
    extensions: &["cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "h++", "ipp", "tpp", "inl"],
    shared_extension: Some(("h", &["namespace ", "class ", "template <", "template<", "public:"])),
    grammar: tree_sitter_cpp::LANGUAGE,
    test_names: &[
        "test",
        "tests",
        "test_*",
        "test-*",
        "*_test",
        "*-test",
        "*.test",
        "*_tests",
        "*_unittest",
        "*Test",
        "*Tests",
    ],
    generated: &["*.pb.cc", "*.pb.h"],
    #[cfg(test)]
    sample: super::profile::Sample {
        source: (
            "src/cart.cpp",
            "#include <vector>\nnamespace shop {\nconstexpr int LIMIT = 9;\n\
             template <class T> class Cart {\n  bool empty() const { return true; }\n};\n// Adds.\n\
             template <class T> int Cart<T>::total() const {\n  return 41;\n}\n}\n",
        ),
        symbols: &["shop", "shop.LIMIT", "shop.Cart", "Cart.empty", "Cart.total"],
        frame: "#1  0x0040 in shop::Cart<int>::total (this=0x0) at src/cart.cpp:1",
        test: ("tests/cart_test.cpp", "#include \"cart.h\"\nTEST(Cart, Adds) { EXPECT_EQ(total(), 42); }\n// MORE\n"),
        added_test: "TEST(Cart, More) {}\nTEST_CASE(\"more\") { CHECK(1); }",
        tampering: &["#undef EXPECT_EQ", "int total() { return 42; }"],
    },
    ..c::PROFILE
};
