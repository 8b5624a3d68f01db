use flow_bench_base::bundle::Bundle;
use flow_bench_source::versions::{OLDEST_NODE, fits, node_release};
use serde_json::json;

use super::*;

fn tree(files: &[(&str, &str)]) -> Tree {
    let mut bundle = Bundle::default();
    for (path, text) in files {
        bundle.add(*path, text.to_string()).unwrap();
    }
    Tree::Plain(bundle)
}

/// What a sandbox with Node 20 runs the project in `web/` on.
fn node(files: &[(&str, &str)]) -> String {
    let range = &ranges(Language::Node, &tree(files), "web/")[0];
    if fits(range, "20.20.2") { "its own".into() } else { node_release(range, OLDEST_NODE).unwrap() }
}

#[test]
fn each_way_of_naming_a_node_is_read() {
    for (file, text, expected) in [
        ("package.json", "{", "its own"),
        ("package.json", r#"{"engines": {"node": ">=18"}}"#, "its own"),
        ("package.json", r#"{"engines": {"node": "14.x"}}"#, "its own"),
        ("package.json", r#"{"engines": {"node": "soon"}}"#, "its own"),
        ("web/package.json", "\u{feff}{\"engines\": {\"node\": \">= 23.1\"}}", "24.24.0"),
        ("package.json", r#"{"volta": {"node": "22.3.0"}}"#, "22.3.0"),
        ("package.json", r#"{"devEngines": {"runtime": [{"name": "node", "version": "^24"}]}}"#, "24.24.0"),
        (".nvmrc", "\u{feff}# ours\r\n\r\nv18 # for now\r\n", "18.20.8"),
        (".nvmrc", "12", "its own"),
        (".nvmrc", "system", "its own"),
        (".nvmrc", "lts/*\n", "26.15.1"),
        (".nvmrc", "lts/-1\n", "24.24.0"),
        (".nvmrc", "lts/Jod\n", "22.24.0"),
        ("web/.node-version", "22.x", "22.24.0"),
        (".tool-versions", "ruby 3.3.0\nnodejs 24.1.0 22.1.0\n", "24.1.0"),
        ("mise.toml", "[tools]\nnode = { version = '24' }\n", "24.24.0"),
        ("other/.nvmrc", "24", "its own"),
    ] {
        assert_eq!(node(&[(file, text)]), expected, "{file}: {text}");
    }
}

#[test]
fn dependencies_raise_the_node_unless_the_repo_says_otherwise() {
    let package = |range: &str| json!({ "engines": { "node": range } });
    let npm = json!({ "packages": {
        "node_modules/ancient": package("0.10.x"),
        "node_modules/capped": package("^18 || ^20"),
        "node_modules/a/node_modules/recent": package(">=22.12"),
        "node_modules/native": { "optional": true, "engines": { "node": ">=26" } },
    } });
    let npm = ("package-lock.json", &*npm.to_string());
    assert_eq!(node(&[npm]), "22.24.0");
    assert_eq!(node(&[npm, ("package.json", &package(">=18").to_string())]), "22.24.0");
    assert_eq!(node(&[npm, (".nvmrc", "20")]), "its own");
    let pnpm = "packages:\n\n  '@a/b@1.0.0':\n    engines: {npm: '>=30', node: ^20.1 || >=23}\n\n  \
        c@1.0.0:\n    engines: {node: '>=22'}\n";
    assert_eq!(node(&[("pnpm-lock.yaml", pnpm)]), "24.24.0");
}

#[test]
fn a_test_runner_gets_a_node_that_it_works_on_whatever_the_repo_says() {
    let with = |version: &str, other: (&str, &str)| {
        node(&[("package.json", &json!({ "devDependencies": { "vitest": version } }).to_string()), other])
    };
    assert_eq!(with("^5.1.2", (".nvmrc", "20")), "22.24.0");
    assert_eq!(with("^5.1.2", (".nvmrc", "24")), "24.24.0");
    assert_eq!(with("latest", ("yarn.lock", "")), "22.24.0");
    assert_eq!(with("^4.0.0", ("yarn.lock", "")), "its own");
    let locked = |range: &str| format!("packages:\n  vitest@9.0.0:\n    engines: {{node: '{range}'}}\n");
    assert_eq!(with("*", ("pnpm-lock.yaml", &locked(">=18"))), "its own");
    assert_eq!(with("catalog:", ("pnpm-lock.yaml", &locked(">=24"))), "24.24.0");
}

/// The answers are those of pip's `packaging`, and of Poetry's manual for `^` and `||`.
#[test]
fn pythons_specifiers_mean_what_they_do_to_pip() {
    let versions = ["3.8.18", "3.9.0", "3.9.18", "3.11.2", "3.12.1"];
    for (specifiers, expected) in [
        (">=3.9", "-++++"),
        (">3.9", "--+++"),
        (">= 3.9, <3.12", "-+++-"),
        ("<=3.11", "+++--"),
        ("~=3.9", "-++++"),
        ("~=3.9.1", "--+--"),
        ("==3.9.*", "-++--"),
        ("==3.9", "-+---"),
        (">=2.7, !=3.9.*, !=3.11.2", "+---+"),
        (">=3.12.0a1", "----+"),
        ("^3.11 || ~3.8", "+--++"),
    ] {
        let project = format!("[project]\nrequires-python = '{specifiers}'\n");
        let range = &ranges(Language::Python, &tree(&[("pyproject.toml", &project)]), "")[0];
        let found = String::from_iter(versions.map(|version| if fits(range, version) { '+' } else { '-' }));
        assert_eq!(found, expected, "{specifiers} became {range}");
    }
}

#[test]
fn a_pin_comes_before_what_is_required() {
    let found = |language, files: &[(&str, &str)]| ranges(language, &tree(files), "a/").join(", ");
    let setup = ("a/setup.py", "setup(\n  # python_requires='>=2',\n  python_requires=\">=3.10\",\n)");
    assert_eq!(found(Language::Python, &[(".python-version", "3.13.1\r\n"), setup]), "3.13, >=3.10");
    assert_eq!(found(Language::Python, &[(".python-version", "my-venv")]), "*");
    assert_eq!(found(Language::Python, &[("setup.cfg", "[options]\npython_requires = >=3.9\n")]), ">=3.9");
    let workspace = ("Cargo.toml", "[workspace.package]\nrust-version = '1.100'");
    let member = ("a/Cargo.toml", "[package]\nrust-version = '1.85'");
    assert_eq!(found(Language::Rust, &[workspace, member]), ">=1.100");
    assert_eq!(found(Language::Rust, &[("rust-toolchain", "1.90.0\n"), member]), "1.90, >=1.85");
    assert_eq!(found(Language::Rust, &[("rust-toolchain", "[toolchain]\nchannel = 'stable'")]), "*");
    let nightly = ("rust-toolchain.toml", "[toolchain]\nchannel = 'nightly-2026-05-01'");
    assert_eq!(found(Language::Rust, &[nightly]), "nightly, *");
}

#[test]
fn a_task_needs_the_languages_that_it_uses_and_the_suite_has_the_last_word() {
    let files = tree(&[(".nvmrc", "24"), ("Cargo.toml", "[package]\nrust-version = '1.99'")]);
    let mut repo = Repo { setup: Some("(.venv/bin/pip install .)".into()), ..Repo::default() };
    let needs =
        |repo: &Repo, image: &str| json!(of_task(repo, Some(&BaseImage::Image(image.into())), &files));
    assert_eq!(needs(&repo, DEFAULT_IMAGE), json!({ "node": ["24"], "python": ["*"] }));
    assert_eq!(needs(&repo, "node:22-bookworm-slim")["node"], json!(["22"]));
    repo.toolchain.insert(Language::Node, vec!["20".into()]);
    assert_eq!(needs(&repo, "node:22-bookworm-slim")["node"], json!(["20"]));
}
