//! Passwords, TLS, and the servers that `connect` refuses.

use std::env;
use std::path::Path;
use std::process::Command;

use flow_bench_queue::{Queue, RedisQueue};
use tempfile::TempDir;

use crate::support::server::{Server, reserve_port};
use crate::support::*;

async fn refusal(url: &str) -> String {
    let error = finishes(RedisQueue::connect(url, LASTING)).await.unwrap_err();
    assert!(!format!("{error} {error:?}").contains("hunter"), "{error:?}");
    error.to_string()
}

#[track_caller]
fn assert_says(message: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
}

async fn runs_a_job(queue: &RedisQueue) {
    assert!(queue.commit(&leased(queue).await, "result".into()).await.unwrap());
    assert_eq!(queue.result(BATCH, &only_event(queue).await).await.unwrap(), "result");
}

#[tokio::test]
async fn a_password_is_used_and_never_shown() {
    let mut server = Server::with(&["--requirepass", "hunter/2"]).await;
    let url = |password| format!("redis://:{password}@127.0.0.1:{}/3", server.port);
    assert_says(&refusal(&server.url()).await, &["needs a password", "redis://:PASSWORD@HOST"]);
    assert_says(&refusal(&url("hunter3")).await, &["refused the password", "redis://***@127.0.0.1"]);
    assert_says(&refusal(&url("hunter/2")).await, &["not a Redis URL", "percent-encode"]);

    let queue = RedisQueue::connect(&url("hunter%2F2"), LASTING).await.unwrap();
    runs_a_job(&queue).await;
    server.kill();
    let shown = format!("{queue:?} {:?}", queue.is_open(BATCH).await.unwrap_err());
    assert!(!shown.contains("hunter"), "{shown}");
}

#[tokio::test]
async fn an_unreachable_server_is_named() {
    let (_reservation, port) = reserve_port();
    let message = refusal(&format!("redis://:hunter2@127.0.0.1:{port}")).await;
    assert_says(&message, &[&format!("127.0.0.1:{port} is unreachable"), "check that it is running"]);
}

#[tokio::test]
async fn a_server_that_may_evict_is_refused() {
    let server = Server::with(&["--maxmemory-policy", "volatile-lru"]).await;
    assert_says(&refusal(&server.url()).await, &["volatile-lru", "maxmemory-policy noeviction"]);
}

/// The roots come from the environment and are read once, so the trusting client is a child process.
#[tokio::test]
async fn tls_trusts_the_roots_in_ssl_cert_file() {
    const CHILD_URL: &str = "FLOW_BENCH_TEST_TLS_URL";
    if let Ok(url) = env::var(CHILD_URL) {
        return runs_a_job(&RedisQueue::connect(&url, LASTING).await.unwrap()).await;
    }
    let dir = TempDir::new().unwrap();
    let (cert, key) = make_certificate(dir.path());
    let tls = ["--port", "0", "--tls-port", "{port}", "--tls-auth-clients", "no", "--requirepass", "hunter2"];
    let server =
        Server::with(&[&tls[..], &["--tls-cert-file", &cert, "--tls-key-file", &key]].concat()).await;
    let url = format!("rediss://:hunter2@127.0.0.1:{}", server.port);
    assert_says(&refusal(&url).await, &["not trusted", "SSL_CERT_FILE"]);
    assert_says(&refusal(&server.url()).await, &["rediss:// for TLS"]);

    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "connecting::tls_trusts_the_roots_in_ssl_cert_file"]);
    let output = child.env(CHILD_URL, url).env("SSL_CERT_FILE", cert).output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stdout), &[" 1 passed"]);
}

fn make_certificate(dir: &Path) -> (String, String) {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE -out cert -keyout key";
    let made = Command::new("openssl").args(arguments.split(' ')).current_dir(dir).output();
    let made = made.expect("cannot start openssl; install it (`apt install openssl`)");
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    (dir.join("cert").display().to_string(), dir.join("key").display().to_string())
}
