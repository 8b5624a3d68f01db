//! A relay in front of a test's Redis that mistreats chosen requests.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::finishes;
use super::server::Server;

/// Each applies to a request that contains its text.
#[derive(Clone, Copy)]
pub enum Fault {
    /// Redis runs the request, and the connection closes before the reply.
    LoseReply(&'static str),
    /// The connection stays open, and carries nothing more.
    Stall(&'static str),
}

pub struct Proxy {
    pub url: String,
    fault: watch::Sender<Option<Fault>>,
    stalled: watch::Sender<bool>,
}

impl Proxy {
    pub async fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let proxy = Self { url, fault: watch::Sender::new(None), stalled: watch::Sender::new(false) };
        let (port, fault, stalled) = (server.port, proxy.fault.subscribe(), proxy.stalled.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port, fault.clone(), stalled.clone()));
            }
        });
        proxy
    }

    pub fn set(&self, fault: Option<Fault>) {
        self.fault.send_replace(fault);
    }

    pub async fn has_stalled(&self) {
        finishes(self.stalled.subscribe().wait_for(|stalled| *stalled)).await.unwrap();
    }
}

async fn relay(
    mut client: TcpStream,
    port: u16,
    fault: watch::Receiver<Option<Fault>>,
    stalled: watch::Sender<bool>,
) -> io::Result<()> {
    let mut redis = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let mut lose_reply = false;
    loop {
        tokio::select! {
            read = client.read(&mut request) => {
                let request = &request[..read?];
                if request.is_empty() {
                    return Ok(());
                }
                let contains = |text| String::from_utf8_lossy(request).contains(text);
                let fault = *fault.borrow();
                match fault {
                    Some(Fault::LoseReply(text)) if contains(text) => lose_reply = true,
                    Some(Fault::Stall(text)) if contains(text) => {
                        stalled.send_replace(true);
                        return std::future::pending().await;
                    }
                    _ => {}
                }
                redis.write_all(request).await?;
            }
            read = redis.read(&mut reply) => {
                let reply = &reply[..read?];
                // A script that Redis has yet to load did not run.
                if reply.is_empty() || (lose_reply && !reply.starts_with(b"-NOSCRIPT")) {
                    return Ok(());
                }
                lose_reply = false;
                client.write_all(reply).await?;
            }
        }
    }
}
