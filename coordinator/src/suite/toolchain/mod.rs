//! Reads which versions of Node, Python and Rust a repo asks for.

mod node;
mod pins;
mod python;
mod rust;
#[cfg(test)]
mod tests;

use flow_bench_protocol::stored::environment::{BaseImage, Language, Needs};
use flow_bench_source::versions::ANY;

use super::contents::{DEFAULT_IMAGE, Repo};
use super::tree::Tree;

/// A task needs one of these languages if a command of its calls one of these programs.
const PROGRAMS: [(Language, &[&str]); 3] = [
    (Language::Python, &["python", "python3", "pytest", "pip", "pip3", "uv", "poetry"]),
    (Language::Rust, &["cargo"]),
    (Language::Go, &["go"]),
];

/// The ranges that the project in `folder` will take, the best first. The folder is empty or ends with a slash.
pub fn ranges(language: Language, tree: &Tree, folder: &str) -> Vec<String> {
    let (pinned, required) = match language {
        Language::Node => return vec![node::range(tree, folder, None)],
        Language::Python => (python::pinned(tree, folder), python::required(tree, folder)),
        Language::Rust => (rust::pinned(tree, folder), rust::required(tree, folder)),
        Language::Go => (None, None),
    };
    pinned.into_iter().chain([required.unwrap_or(ANY.into())]).collect()
}

/// What the suite names for a task, and for its other languages what the top of its repo says.
pub fn of_task(repo: &Repo, image: Option<&BaseImage>, tree: &Tree) -> Needs {
    let mut needs = repo.toolchain.clone();
    let of_image = image.and_then(node_of_image);
    if of_image.is_some() || node::is_used(tree) {
        needs.entry(Language::Node).or_insert_with(|| vec![node::range(tree, "", of_image)]);
    }
    let mut commands: Vec<&String> = repo.setup.iter().collect();
    commands.extend(repo.install.iter().map(|install| &install.run));
    commands.extend(repo.grading.iter().flat_map(|grading| [&grading.test, &grading.hidden]));
    let words = commands.into_iter().flat_map(|command| command.split([' ', '\n', ';', '&', '|', '(']));
    let programs: Vec<&str> = words.filter_map(|word| word.rsplit("bin/").next()).collect();
    for (language, its_programs) in PROGRAMS {
        if its_programs.iter().any(|program| programs.contains(program)) {
            needs.entry(language).or_insert_with(|| ranges(language, tree, ""));
        }
    }
    needs
}

/// A suite that names an image of Node has chosen its version, for a sandbox without images too.
fn node_of_image(image: &BaseImage) -> Option<String> {
    let BaseImage::Image(name) = image else { return None };
    let tag = name.rsplit('/').next()?.strip_prefix("node:").filter(|_| name != DEFAULT_IMAGE)?;
    pins::numbers(tag, 3)
}
