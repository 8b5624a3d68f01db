//! The connections to Redis: opened when needed, and dropped at any failure.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, Cmd, FromRedisValue, IntoConnectionInfo, RedisResult, ScriptInvocation,
    Value,
};
use tokio::sync::OnceCell;

use super::contact::Contact;
use super::explain::{explain, invalid_url};
use super::redact;
use crate::{QueueError, Result};

/// For connecting and for a reply to a small request.
const CONTROL_TIMEOUT: Duration = Duration::from_secs(5);
/// For one chunk, on a slow line that other slots are using too.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30);

/// Redis answers a connection's requests in order, so whatever is slow gets a connection to itself.
#[derive(Clone, Copy)]
pub enum Lane {
    Control,
    Transfer,
    /// A read that blocks for up to this long.
    Wait(Duration),
}

#[derive(Clone, Copy)]
enum Request<'a> {
    Command(&'a Cmd),
    Script(&'a ScriptInvocation<'a>),
}

pub struct RedisLink {
    pub redacted_url: String,
    client: Client,
    control: Mutex<Arc<OnceCell<MultiplexedConnection>>>,
    spare: Mutex<Vec<MultiplexedConnection>>,
    contact: Mutex<Contact>,
}

impl RedisLink {
    pub fn new(url: &str, lease: Duration) -> Result<Self> {
        crate::install_tls_provider();
        let redacted_url = redact(url);
        let client = url
            .into_connection_info()
            .and_then(|info| Client::open(info.set_tcp_settings(TcpSettings::default().set_nodelay(true))))
            .map_err(|_| invalid_url(&redacted_url))?;
        let contact = Mutex::new(Contact::new(lease));
        Ok(Self { redacted_url, client, control: Mutex::default(), spare: Mutex::default(), contact })
    }

    pub async fn command<T: FromRedisValue>(&self, lane: Lane, command: &Cmd) -> Result<T> {
        self.call(lane, Request::Command(command)).await
    }

    pub async fn script<T: FromRedisValue>(&self, lane: Lane, script: &ScriptInvocation<'_>) -> Result<T> {
        self.call(lane, Request::Script(script)).await
    }

    /// See [`Contact::cutoff`].
    pub fn cutoff(&self, redis_now: Duration) -> Option<Duration> {
        self.contact.lock().cutoff(Instant::now(), redis_now)
    }

    async fn call<T: FromRedisValue>(&self, lane: Lane, request: Request<'_>) -> Result<T> {
        let reply = match self.attempt(lane, request).await {
            // The connection may have died while idle, and every request can be repeated.
            Err(error) if error.is_connection_dropped() && !error.is_timeout() => {
                self.attempt(lane, request).await
            }
            reply => reply,
        };
        let password = self.client.get_connection_info().redis_settings().password();
        let reply = reply.map_err(|error| explain(&error, &self.redacted_url, password))?;
        // The parser's own message would quote the whole reply, which may be a chunk.
        T::from_redis_value(reply).map_err(|_| self.unreadable("a reply"))
    }

    pub fn unreadable(&self, what: &str) -> QueueError {
        QueueError::passing(format!(
            "Redis at {} gave {what} that cannot be read; use one version of flow-bench on every machine",
            self.redacted_url
        ))
    }

    async fn attempt(&self, lane: Lane, request: Request<'_>) -> RedisResult<Value> {
        let started = Instant::now();
        let reply = match lane {
            Lane::Control => within(CONTROL_TIMEOUT, self.on_control(request)).await,
            Lane::Transfer => within(TRANSFER_TIMEOUT, self.on_spare(request)).await,
            Lane::Wait(block) => within(block.saturating_add(CONTROL_TIMEOUT), self.on_spare(request)).await,
        };
        let delay = match lane {
            Lane::Control => started.elapsed(),
            Lane::Transfer => Duration::ZERO,
            Lane::Wait(block) => started.elapsed().saturating_sub(block),
        };
        match reply {
            Ok(_) => self.contact.lock().answered(Instant::now(), delay),
            Err(_) => self.hang_up(),
        }
        reply
    }

    async fn on_control(&self, request: Request<'_>) -> RedisResult<Value> {
        let control = Arc::clone(&self.control.lock());
        let redial = || {
            self.contact.lock().broke();
            self.dial()
        };
        let mut connection = control.get_or_try_init(redial).await?.clone();
        request.send(&mut connection).await
    }

    async fn on_spare(&self, request: Request<'_>) -> RedisResult<Value> {
        let spare = self.spare.lock().pop();
        let mut connection = match spare {
            Some(connection) => connection,
            None => within(CONTROL_TIMEOUT, self.dial()).await?,
        };
        let reply = request.send(&mut connection).await?;
        self.spare.lock().push(connection);
        Ok(reply)
    }

    async fn dial(&self) -> RedisResult<MultiplexedConnection> {
        let untimed = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        self.client.get_multiplexed_async_connection_with_config(&untimed).await
    }

    /// What broke one connection has probably broken all. Requests in flight keep theirs.
    fn hang_up(&self) {
        self.contact.lock().broke();
        *self.control.lock() = Arc::default();
        self.spare.lock().clear();
    }
}

impl Request<'_> {
    async fn send(self, connection: &mut MultiplexedConnection) -> RedisResult<Value> {
        match self {
            Self::Command(command) => command.query_async(connection).await,
            Self::Script(script) => script.invoke_async(connection).await,
        }
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {} s", limit.as_secs())).into())
    })
}
