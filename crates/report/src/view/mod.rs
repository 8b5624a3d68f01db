//! What the reports say, free of any markup. Renderers only lay it out and escape it.

pub mod flow;
mod provenance;
mod table;

pub use self::table::{Cell, Link, Table, Tone};

pub struct View {
    pub suite: String,
    /// The rehearsal notice, when it applies.
    pub notice: Option<&'static str>,
    /// The answer, in a sentence or two.
    pub headline: Vec<String>,
    /// What the answer rests on: runs, tasks and models.
    pub scope: String,
    /// A row for each config: its name, its runs, and a figure with its verdict for each compared metric.
    pub summary: Table,
    /// For each comparison that cannot tell, what it would take.
    pub to_tell: Table,
    /// What a reader should know before trusting the figures, the gravest first.
    pub caveats: Vec<String>,
    pub spend: String,
    pub sections: Vec<Section>,
}

pub struct Section {
    /// Its anchor in the page.
    pub id: &'static str,
    pub title: &'static str,
    pub intro: String,
    pub tables: Vec<Table>,
}

impl Section {
    /// Tables without rows are left out.
    fn new(id: &'static str, title: &'static str, intro: impl Into<String>, mut tables: Vec<Table>) -> Self {
        tables.retain(|table| !table.rows.is_empty());
        Self { id, title, intro: intro.into(), tables }
    }
}
