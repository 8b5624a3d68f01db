//! What a test's name says about it, in a suite whose author named it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Requirement(u32),
    Probe,
}

/// Understands `R1 …`, `group > R1: …` and `test_r1_…`.
pub fn role(name: &str) -> Option<Role> {
    name.to_lowercase().split(" > ").find_map(role_of_part)
}

fn role_of_part(part: &str) -> Option<Role> {
    let part = part.trim_start().trim_start_matches("test").trim_start_matches('_');
    if part.starts_with("probe") {
        return Some(Role::Probe);
    }
    let digits: String = part.strip_prefix('r')?.chars().take_while(char::is_ascii_digit).collect();
    digits.parse().ok().map(Role::Requirement)
}
