//! A `redis-server` that is set up as compose.yaml's, with a password.

use std::fs;
use std::process::Stdio;

use redis::{AsyncConnectionConfig, Client, FromRedisValue};
use tempfile::TempDir;
use tokio::net::TcpSocket;
use tokio::process::{Child, Command};

use super::eventually;

/// With punctuation that a URL cannot hold as it is.
pub const PASSWORD: &str = "made-up/pass@7d2e";
const ENCODED_PASSWORD: &str = "made-up%2Fpass%407d2e";

pub struct Server {
    port: u16,
    process: Option<Child>,
    folder: TempDir,
    /// Keeps the port across a restart. Only Linux lets Redis listen on it meanwhile.
    _reservation: Option<TcpSocket>,
}

impl Server {
    pub async fn start() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let port = socket.local_addr().unwrap().port();
        let _reservation = cfg!(target_os = "linux").then_some(socket);
        let mut server = Self { port, process: None, folder: TempDir::new().unwrap(), _reservation };
        server.run().await;
        server
    }

    pub async fn run(&mut self) {
        let log = self.folder.path().join("log");
        fs::write(&log, "").unwrap();
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &self.port.to_string(), "--requirepass", PASSWORD]);
        command.args(["--appendonly", "yes", "--appendfsync", "always", "--save", "", "--logfile", "log"]);
        command.current_dir(self.folder.path()).stdin(Stdio::null()).kill_on_drop(true);
        let process = self.process.insert(command.spawn().expect("install redis-server, 7.0 or later"));
        eventually(async || {
            let (exited, log) = (process.try_wait().unwrap(), fs::read_to_string(&log).unwrap());
            assert!(exited.is_none(), "redis-server stopped:\n{log}");
            log.contains("Ready to accept connections")
        })
        .await;
    }

    pub async fn kill(&mut self) {
        self.process.take().unwrap().kill().await.unwrap();
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn url_with_password(&self) -> String {
        format!("redis://:{ENCODED_PASSWORD}@127.0.0.1:{}", self.port)
    }

    pub async fn ask<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let untimed = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let client = Client::open(self.url_with_password()).unwrap();
        let mut connection = client.get_multiplexed_async_connection_with_config(&untimed).await.unwrap();
        redis::Cmd::new().arg(words).query_async(&mut connection).await.unwrap()
    }

    pub async fn keys(&self) -> Vec<String> {
        self.ask(&["KEYS", "*"]).await
    }

    /// Every write that it has ever taken.
    pub fn journal(&self) -> String {
        let files = fs::read_dir(self.folder.path().join("appendonlydir")).unwrap();
        files
            .map(|file| String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).into_owned())
            .collect()
    }
}
