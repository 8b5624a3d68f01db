//! The line at the top of a task or a brief that says who wrote it. No run sees that line.

/// Stands wherever a person must still decide something.
pub const EDIT_ME: &str = "EDIT ME";
/// Begins the part of a task that names what its hidden tests rely on.
pub const INTERFACE_HEADING: &str = "## Names to use";

const OPENING: &str = "<!-- flow-bench: ";
const MODEL_WRITTEN: &str = "model-written";
const UNAUDITED: &str = "Not audited yet. ";

pub struct Marked {
    pub body: String,
    pub is_unedited: bool,
    pub is_model_written: bool,
    pub is_unaudited: bool,
}

impl Marked {
    pub fn read(text: &str) -> Self {
        let text = text.trim();
        let marked = text.strip_prefix(OPENING).and_then(|rest| rest.split_once("-->"));
        let (mark, body) = marked.unwrap_or(("", text));
        Self {
            body: body.trim().into(),
            is_unedited: text.contains(EDIT_ME),
            is_model_written: mark.starts_with(MODEL_WRITTEN),
            is_unaudited: mark.ends_with(UNAUDITED),
        }
    }
}

pub fn to_be_edited(advice: &str, body: &str) -> String {
    format!("{OPENING}{EDIT_ME}. {advice} Then delete this line. -->\n{}\n", body.trim())
}

pub fn model_written(model: &str, body: &str) -> String {
    format!("{OPENING}{MODEL_WRITTEN}, by {model}, from the change and its tests. -->\n{}\n", body.trim())
}

/// For a brief that no solver has tried.
pub fn unaudited(model_written: &str) -> String {
    model_written.replacen("-->", &format!("{UNAUDITED}-->"), 1)
}

pub fn audited(unaudited: &str) -> String {
    unaudited.replacen(UNAUDITED, "", 1)
}

/// A task's own words, and the part that begins with [`INTERFACE_HEADING`].
pub fn split_interface(task: &str) -> (&str, &str) {
    task.split_at(task.rfind(INTERFACE_HEADING).unwrap_or(task.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_mark_is_kept_from_runs() {
        let facts = |text: &str| {
            let Marked { body, is_unedited, is_model_written, .. } = Marked::read(text);
            (body, is_unedited, is_model_written)
        };
        assert_eq!(facts(&to_be_edited("Do.", "Add it.\n")), ("Add it.".into(), true, false));
        assert_eq!(facts(&model_written("m", "Add it.")), ("Add it.".into(), false, true));
        // As flow-bench 0.1 wrote it, and as its batches have locked it.
        let older = "<!-- EDIT ME: Do. -->\nAdd it.";
        assert_eq!(facts(older), (older.into(), true, false));
    }
}
