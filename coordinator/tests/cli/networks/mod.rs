//! A company's network: a gateway and a registry behind its own authority, a proxy, and their logins.

mod gateway;
mod registry;

use std::process::Command;

use crate::support::World;

/// Writes `ca.pem`, and `server.pem` with `server.key` for localhost.
fn make_certificates(world: &World) {
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2";
    let script = format!(
        "openssl req -x509 {key} -subj /CN=Company -keyout ca.key -out ca.pem && \
         openssl req -x509 {key} -subj /CN=localhost -CA ca.pem -CAkey ca.key -keyout server.key -out server.pem \
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
    );
    let made = Command::new("sh").args(["-c", &script]).current_dir(world.path("")).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
}

/// A shell command that prints each place that holds a secret. It does not hold one itself.
fn search(folders: &str) -> String {
    format!(
        "env | grep 'SECRE[T]-'; cat /proc/*/environ 2>/dev/null | grep -a 'SECRE[T]-'; grep -rls 'SECRE[T]-' {folders}; echo searched"
    )
}

fn has_a_secret(world: &World, folder: &str) -> bool {
    Command::new("grep").args(["-rq", "SECRET-"]).arg(world.path(folder)).status().unwrap().success()
}
