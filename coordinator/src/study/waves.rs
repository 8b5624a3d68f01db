//! `--until-decided`: wave by wave, and a config gets no more runs once its answer is settled.

use std::collections::HashSet;

use flow_bench_base::text::count;
use flow_bench_protocol::stored::batch::PlannedRun;

use super::Study;
use crate::failure::Result;
use crate::plan::{Mode, order, waves};

pub async fn finish(study: &mut Study, runs: &[PlannedRun]) -> Result<()> {
    study.grade_stored(runs).await?;
    let folder = study.session.folder.path.clone();
    let missing = study.missing(&study.needed(runs, true)?);
    if !missing.is_empty() {
        study.announce(&missing, false).await?;
    }
    let mut untried: HashSet<String> = missing.into_iter().map(|run| run.name).collect();
    let mut stopped = HashSet::new();
    loop {
        let mut wave = waves::next(&folder)?;
        for stop in wave.stopped.iter().filter(|stop| stopped.insert(stop.config.clone())) {
            study.person.tell(&flow_bench_report::stop_sentence(stop));
            study.session.stop_config(&stop.config);
        }
        wave.next.retain(|run| untried.remove(&run.name));
        if wave.next.is_empty() {
            return Ok(());
        }
        order::interleave(&mut wave.next, study.session.batch.seed);
        study.person.tell(&format!("The next wave has {}.", count(wave.next.len(), "run")));
        study.session.run(&wave.next, Mode::Whole).await?;
    }
}
