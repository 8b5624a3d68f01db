//! The tests inside a Rust source file.

use tree_sitter::Node;

use crate::{Code, Language, Lines, lines_of};

pub(crate) struct Item<'a> {
    pub first_attribute: Node<'a>,
    pub node: Node<'a>,
}

impl Code {
    /// The lines of the items that are compiled only for tests.
    pub fn inline_test_lines(&self) -> Lines {
        self.test_items().iter().flat_map(|item| lines_of(item.first_attribute, item.node)).collect()
    }

    /// This file with the tests of `other` in place of its own. `None` if any of those lies inside another item.
    pub fn with_tests_of(&self, other: &Self) -> Option<Vec<u8>> {
        let span = |item: &Item<'_>| item.first_attribute.start_byte()..item.node.end_byte();
        let mut bytes = self.bytes.clone();
        for item in self.test_items().iter().rev() {
            bytes.drain(span(item));
        }
        for item in other.test_items() {
            item.node.parent().filter(|parent| parent.kind() == "source_file")?;
            bytes.push(b'\n');
            bytes.extend(&other.bytes[span(&item)]);
        }
        Some(bytes)
    }

    fn test_items(&self) -> Vec<Item<'_>> {
        self.items_marked(|attribute| {
            let condition = attribute.strip_prefix("#[cfg(").unwrap_or_default();
            condition.starts_with("test)") || condition.starts_with("all(test,") || marks_a_test(attribute)
        })
    }

    /// The outermost modules, functions and imports with such an attribute, which is given without its spaces.
    pub(crate) fn items_marked(&self, is_the_mark: impl Fn(&str) -> bool) -> Vec<Item<'_>> {
        let mut items = Vec::new();
        let mut attributes = Vec::new();
        self.walk(|node| {
            if node.kind() == "attribute_item" {
                attributes.push(node);
            } else if !node.is_extra() {
                let attributes = std::mem::take(&mut attributes);
                if !attributes.iter().any(|attribute| is_the_mark(&self.text(*attribute).replace(' ', ""))) {
                    let holds_items = matches!(node.kind(), "source_file" | "mod_item" | "declaration_list");
                    return self.language == Language::Rust && holds_items;
                }
                items.push(Item { first_attribute: attributes[0], node });
            }
            false
        });
        items
    }
}

/// `#[test]`, `#[tokio::test]`, `#[rstest]`, `#[test_case(1)]` and their like.
pub(crate) fn marks_a_test(attribute: &str) -> bool {
    let name = attribute.split(['(', ']', '=']).next().unwrap_or_default();
    name.ends_with("test") || name.ends_with("test_case")
}

#[cfg(test)]
mod tests {
    use crate::tests::code;

    #[test]
    fn old_source_gets_the_new_tests_in_place_of_its_own() {
        let old =
            code("a.rs", "fn a() {}\n#[cfg(test)]\nmod tests { fn old() {} }\n#[cfg(not(test))]\nfn b() {}");
        let new = code("a.rs", "#[test]\n// why\n#[ignore]\nfn t() {}\nfn c() {}\n#[cfg(test)] mod more;\n");
        assert_eq!(new.inline_test_lines(), [1, 2, 3, 4, 6].into());
        let joined = "fn a() {}\n\n#[cfg(not(test))]\nfn b() {}\n#[test]\n// why\n#[ignore]\nfn t() {}\n#[cfg(test)] mod more;";
        assert_eq!(old.with_tests_of(&new).unwrap(), joined.as_bytes());
        assert_eq!(old.with_tests_of(&code("a.rs", "mod inner { #[test] fn t() {} }")), None);
    }
}
