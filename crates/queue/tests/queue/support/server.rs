//! A real `redis-server` for one test.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use flow_bench_queue::{RedisQueue, Timing};
use redis::{AsyncConnectionConfig, Client, FromRedisValue};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::eventually;

const INSTALL_HINT: &str = "cannot start redis-server; install Redis 7 or later (`apt install redis-server`)";

pub struct Server {
    pub port: u16,
    options: Vec<String>,
    process: Option<Child>,
    dir: TempDir,
    _reservation: Option<TcpSocket>,
}

/// A loopback port that refuses connections, and that nothing else is given while the socket lives.
pub fn reserve_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

impl Server {
    pub async fn start() -> Self {
        Self::with(&[]).await
    }

    /// `{port}` in an option stands for the server's port.
    pub async fn with(options: &[&str]) -> Self {
        let (socket, port) = reserve_port();
        let options = options.iter().map(|option| option.replace("{port}", &port.to_string())).collect();
        // Only Linux lets Redis listen on a port that is still reserved.
        let _reservation = cfg!(target_os = "linux").then_some(socket);
        let mut server = Self { port, options, process: None, dir: TempDir::new().unwrap(), _reservation };
        server.run().await;
        server
    }

    pub async fn run(&mut self) {
        let log = self.dir.path().join("log");
        fs::write(&log, "").unwrap();
        let process = self.process.insert(spawn(self.dir.path(), self.port, &self.options));
        eventually(async || {
            let exited = process.try_wait().unwrap();
            let log = fs::read_to_string(&log).unwrap();
            assert!(exited.is_none(), "redis-server stopped:\n{log}");
            log.contains("Ready to accept connections").then_some(())
        })
        .await;
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub async fn queue(&self, timing: Timing) -> RedisQueue {
        RedisQueue::connect(&self.url(), timing).await.unwrap()
    }

    pub async fn ask<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let untimed = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let client = Client::open(self.url()).unwrap();
        let mut connection = client.get_multiplexed_async_connection_with_config(&untimed).await.unwrap();
        redis::Cmd::new().arg(words).query_async(&mut connection).await.unwrap()
    }

    pub async fn keys(&self) -> Vec<String> {
        self.ask(&["KEYS", "*"]).await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(dir: &Path, port: u16, options: &[String]) -> Child {
    let mut command = Command::new("redis-server");
    command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", "", "--logfile", "log"]);
    // Blocking reads time out on Redis's tick, which by default is longer than the tests' polls.
    command.args(["--hz", "100"]).args(options);
    command.current_dir(dir).stdin(Stdio::null()).spawn().expect(INSTALL_HINT)
}
