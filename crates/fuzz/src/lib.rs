//! Gives the same bytes to every parser of untrusted input. None may panic, overflow or hang.
//!
//! Internal to flow-bench: the Rust API may change in any release.

use std::hint::black_box;

use flow_bench_agents::bill::summary::{Timeline, summarise};
use flow_bench_agents::cli::Cli;
use flow_bench_agents::cli::registry;
use flow_bench_agents::cli::stream::{Inventory, TurnOutput};
use flow_bench_agents::stages::Library;
use flow_bench_agents::stages::attribution::Attributor;
use flow_bench_agents::stages::loads::KnownSkill;
use flow_bench_base::bundle::{Bundle, is_plain_path};
use flow_bench_base::front_matter::split_front_matter;
use flow_bench_base::text;
use flow_bench_protocol::stored::ledger::LedgerLine;
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_source::{files, junit};
use flow_bench_wire::{Provider, ResponseReader};

static PRICES: std::sync::LazyLock<PriceTable> = std::sync::LazyLock::new(PriceTable::built_in);

pub fn feed_every_parser(data: &[u8]) {
    let written = String::from_utf8_lossy(data);
    for provider in Provider::ALL {
        response(provider, data);
    }
    for cli in registry::ALL {
        request(cli, data, &written);
        cli_output(cli, &written);
    }
    transcript(data);
    for bundle in [Bundle::decode(data.to_vec().into()), Bundle::from_tar(data)].into_iter().flatten() {
        assert!(bundle.paths().all(is_plain_path));
    }
    black_box(junit::Report::parse(data));
    black_box((files::kind(&written), files::is_test_configuration(&written), files::tests_added(&written)));
    black_box((split_front_matter(&written), PRICES.price(&written), text::clip(&written, 7)));
    assert!(!text::printable(&written).contains('\u{1b}'));
}

fn request(cli: &Cli, data: &[u8], written: &str) {
    for api in cli.profile().apis {
        request_in(cli, (*api).into(), data, written);
    }
}

fn request_in(cli: &Cli, provider: Provider, data: &[u8], written: &str) {
    let Ok(request) = flow_bench_agents::cli::request::read(cli.profile().kind, provider, |_| None, data)
    else {
        return;
    };
    let skill = KnownSkill {
        name: "plan".into(),
        folder_name: "plan".into(),
        pack: "mine".into(),
        body: written.replace("\\n", "\n"),
    };
    let mut attributor = Attributor::new(vec![skill], Library::default());
    black_box((attributor.request(&request), Inventory::offered_in(&request)));
}

/// Where a stream is split must make no difference.
fn response(provider: Provider, data: &[u8]) {
    for is_event_stream in [true, false] {
        let read = |size: usize| {
            let mut reader = ResponseReader::new(provider, is_event_stream);
            data.chunks(size).for_each(|chunk| assert!(reader.feed(chunk)));
            reader.finish()
        };
        let whole = read(data.len().max(1));
        assert_eq!(whole, read(7));
        let model = "claude-haiku-5-5";
        let billed = whole.billed.unwrap_or_default();
        let line = LedgerLine {
            model: model.into(),
            billed,
            usd: PRICES.cost(model, &billed),
            ..LedgerLine::default()
        };
        black_box((PRICES.charge(&line), summarise(&[line.clone(), line], &Timeline::default(), &PRICES)));
    }
}

fn cli_output(cli: &Cli, written: &str) {
    let mut turn = TurnOutput::default();
    for event in written.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        (cli.read_event)(&mut turn, &event);
    }
}

/// Whatever the file, its stages sum to its total.
fn transcript(data: &[u8]) {
    let file = tempfile::NamedTempFile::new().expect("there is a temporary folder");
    std::fs::write(&file, data).expect("it has room");
    if let Ok(inspection) =
        flow_bench_inspect::inspect(&[file.path().into()], &flow_bench_inspect::Options::default())
    {
        let outputs = inspection.stages.stages.iter().map(|stage| stage.usage.tokens.output);
        assert_eq!(outputs.fold(0, u64::saturating_add), inspection.stages.total.tokens.output);
        let shown = flow_bench_report::Inspected {
            sources: inspection.sources(),
            findings: &inspection.findings,
            stages: &inspection.stages,
            split: None,
            never_loaded: &inspection.never_loaded,
            is_lower_bound: inspection.lower_bound,
        };
        black_box((shown.text(), shown.page().is_ok()));
    }
}
