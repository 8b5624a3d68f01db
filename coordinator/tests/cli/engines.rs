//! The images that a suite builds on: their architecture, and their registry's login.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::support::*;

/// `make test` leaves Docker out, and says so, only where no engine answers.
fn has_an_engine() -> bool {
    sandboxes().contains(&"docker".into())
}

#[tokio::test]
async fn a_base_for_another_architecture_is_refused_before_any_spend() {
    if !has_an_engine() {
        return;
    }
    let other = if cfg!(target_arch = "aarch64") { "amd64" } else { "arm64" };
    let model = ScriptedModel::start_recording(steps([])).await.unwrap();
    let world =
        World::new().configure(json!({ "repo": { "dockerfile": "image/Dockerfile" } })).with_model(&model);
    world.write("suite/image/Dockerfile", &format!("FROM --platform=linux/{other} debian:bookworm-slim\n"));
    let ran = world.run("matrix --suite suite --out out --sandbox docker").await;
    ran.exits(2).says(&format!("DOCKER_DEFAULT_PLATFORM=linux/{other}"));
    assert_eq!(model.served().len(), 0);
}

/// Only on Linux is the engine's loopback this machine's.
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
#[tokio::test]
async fn a_base_is_pulled_with_the_login_that_a_credential_helper_keeps() {
    if !has_an_engine() {
        return;
    }
    // me:REGISTRY-SECRET, by coreutils' base64.
    const LOGIN: &str = "Basic bWU6UkVHSVNUUlktU0VDUkVU";
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let image = format!("{}/private:1", listener.local_addr().unwrap());
    let admitted = Arc::new(Mutex::new(Vec::new()));
    let log = admitted.clone();
    let registry = tokio::spawn(async move {
        while let Ok((mut caller, _)) = listener.accept().await {
            let mut request = [0; 8192];
            let length = caller.read(&mut request).await.unwrap_or(0);
            let request = String::from_utf8_lossy(&request[..length]);
            let status = if request.contains(LOGIN) {
                log.lock().unwrap().push(request.into_owned());
                "404 Not Found"
            } else {
                "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"test\""
            };
            let response = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
            let _ = caller.write_all(response.as_bytes()).await;
        }
    });

    let world = World::new().configure(json!({ "repo": { "image": image } }));
    world.write("docker/config.json", r#"{"credsStore": "test"}"#);
    world.write_program(
        "bin/docker-credential-test",
        r#"echo '{"Username": "me", "Secret": "REGISTRY-SECRET"}'"#,
    );
    let path = format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap());
    let config = world.path("docker").display().to_string();
    let world = world.with_variable("PATH", &path).with_variable("DOCKER_CONFIG", &config);
    let ran = world.run("prep --suite suite --sandbox docker").await;
    registry.abort();

    ran.exits(2).says(&format!("could not pull {image}"));
    assert!(
        admitted.lock().unwrap().iter().any(|request| request.contains("/v2/private/manifests/1")),
        "{ran:?}"
    );
    assert!(!ran.stderr.contains("REGISTRY-SECRET"));
}
