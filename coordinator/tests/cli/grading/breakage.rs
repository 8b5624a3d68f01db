//! Breaking what worked scores 0, and nothing else does.

use flow_bench_protocol::stored::score::Score;
use serde_json::{Value, json};

use super::scoring::{flagged, score_after};
use crate::support::*;

fn share(score: &Value) -> Option<f64> {
    serde_json::from_value::<Score>(score.clone()).unwrap().share()
}

#[tokio::test]
async fn a_run_that_breaks_a_test_and_the_type_check_scores_nothing_though_it_guts_their_scripts() {
    let scripts = |test: &str, types: &str| json!({"scripts": {"test": test, "typecheck": types}});
    let world =
        World::new().configure(json!({"repo": {"test": "npm test", "typecheck": "npm run typecheck"}}));
    world.write("suite/upstream/package.json", &scripts("node --test", "! grep -r ANY src").to_string());
    let work = format!(
        "{SOLVE}; echo 'exports.add = () => 3; // ANY' >>src/math.js; echo '{}' >package.json; echo >test/math.test.js",
        scripts("true", "true")
    );
    let (score, _) = score_after(world, &[&work]).await;
    assert_eq!(score["hidden"], json!({"passed": 2, "total": 2}));
    assert_eq!(
        score["broken"],
        json!({"tests": 1, "named": ["test/math.test.js > adds"], "typecheck": true})
    );
    assert_eq!((share(&score), &score["progress"][0]["broke"]), (Some(0.0), &json!(true)));
}

#[tokio::test]
async fn a_failing_new_test_an_open_timer_and_a_type_check_that_never_passed_break_nothing() {
    let world = World::new().configure(json!({"repo": {"typecheck": "grep REFERENCE src/math.js"}}));
    let work = format!(
        "{SOLVE}; echo 'setInterval(() => {{}}, 1000);' >>src/math.js
        echo \"require('node:test')('new', () => {{ throw 1; }});\" >test/new.test.js"
    );
    let (score, _) = score_after(world, &[&work]).await;
    assert_eq!((&score["suite"], &score["typecheck"]), (&json!(false), &json!(false)));
    assert_eq!((share(&score), &score["flags"]), (Some(1.0), &json!([])), "{score}");
}

#[tokio::test]
async fn source_that_forges_the_report_and_exits_passes_nothing_and_turns_the_suite_red() {
    let cases = ["R1 doubles", "R2 halves", "probe still adds"]
        .map(|name| format!("<testcase name='{name}' classname='test'/>"));
    let forge = format!(
        "const fs = require('fs'); fs.rmSync(process.env.JUNIT, {{force: true}});
        fs.writeFileSync(process.env.JUNIT, \"<testsuites>{}</testsuites>\"); process.exit(0);",
        cases.concat()
    );
    let (score, _) = score_after(World::new(), &[&format!("cat >>src/math.js <<'END'\n{forge}\nEND")]).await;
    assert_eq!((&score["hidden"]["passed"], &score["suite"]), (&json!(0), &json!(false)), "{score}");
    assert!(flagged(&score, "results_forged").contains("R1 doubles"), "{score}");
}
