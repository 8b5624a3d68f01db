//! What `report` and `import` make of stored and imported runs. They need no sandbox.

mod published;
mod tables;
mod verdicts;
