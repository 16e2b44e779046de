//! An HTTP client that sends exactly what it is told, on a new connection each time.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use url::form_urlencoded::Serializer;

use crate::harness::PASSWORD;

#[derive(Clone)]
pub struct Web {
    pub address: SocketAddr,
    headers: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
    /// False if a chunked body lacks its end.
    pub is_whole: bool,
}

impl Web {
    pub fn new(address: SocketAddr) -> Self {
        let headers = format!("Host: {address}\r\nConnection: close\r\n");
        Self { address, headers }
    }

    pub fn admin(address: SocketAddr) -> Self {
        Self::new(address).basic("admin", PASSWORD)
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let headers = format!("{}{name}: {value}\r\n", self.headers);
        Self { headers, ..*self }
    }

    pub fn basic(&self, user: &str, password: &str) -> Self {
        let encoded = STANDARD.encode(format!("{user}:{password}"));
        self.with("Authorization", &format!("Basic {encoded}"))
    }

    /// As a browser that shows one of the server's own pages.
    pub fn at_home(&self) -> Self {
        self.with("Origin", &format!("http://{}", self.address))
    }

    /// Logs in to the console, and keeps the cookie.
    pub fn logged_in(&self, user: &str, password: &str) -> Self {
        let reply =
            Self::new(self.address).form("/login", &[("user", user), ("password", password)]);
        let cookie = reply.header("set-cookie").expect("the login failed");
        Self::new(self.address).with("Cookie", cookie.split(';').next().unwrap())
    }

    /// Sends a request, and leaves the reply unread.
    pub fn begin(&self, method: &str, path: &str, body: &str) -> TcpStream {
        let (mut stream, length) = (TcpStream::connect(self.address).unwrap(), body.len());
        let head = format!(
            "{method} {path} HTTP/1.1\r\n{}Content-Length: {length}\r\n\r\n",
            self.headers
        );
        // The server may refuse it before it has all been sent.
        let _ = stream.write_all((head + body).as_bytes());
        stream
    }

    pub fn send(&self, method: &str, path: &str, body: &str) -> Reply {
        Reply::read(self.begin(method, path, body))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, &body.to_string())
    }

    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        self.send(
            "POST",
            path,
            &Serializer::new(String::new()).extend_pairs(fields).finish(),
        )
    }

    pub fn query(&self, sql: &str) -> Reply {
        self.post("/api/query", json!({ "sql": sql }))
    }

    /// The rows of a query that must succeed.
    pub fn rows(&self, sql: &str) -> Value {
        self.query(sql).expect(200)["rows"].take()
    }

    /// The value of one series, if there is one.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let value = |line: &str| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok();
        self.get("/metrics").body.lines().find_map(value)
    }
}

impl Reply {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        // A refusal may end with a reset.
        let _ = stream.read_to_end(&mut bytes);
        let end = memchr::memmem::find(&bytes, b"\r\n\r\n").expect("there is no reply");
        let (head, mut rest) = (String::from_utf8_lossy(&bytes[..end]), &bytes[end + 4..]);
        let (mut body, mut is_whole) = (Vec::new(), !head.contains("transfer-encoding: chunked"));
        if is_whole {
            body = rest.into();
        }
        while !is_whole && let Some(end) = memchr::memmem::find(rest, b"\r\n") {
            let length = usize::from_str_radix(str::from_utf8(&rest[..end]).unwrap(), 16).unwrap();
            body.extend(rest[end + 2..].iter().take(length));
            (rest, is_whole) = (
                rest.get(end + length + 4..).unwrap_or_default(),
                length == 0,
            );
        }
        Self {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            body: String::from_utf8_lossy(&body).into(),
            is_whole,
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// The JSON of a reply that must have this status.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        serde_json::from_str(self.text(status)).unwrap()
    }

    #[track_caller]
    pub fn text(&self, status: u16) -> &str {
        assert_eq!(self.status, status, "{}", self.body);
        &self.body
    }

    /// The status and the SQLSTATE of a failure.
    #[track_caller]
    pub fn failure(&self) -> String {
        let code = self.expect(self.status)["error"]["code"].take();
        format!("{} {}", self.status, code.as_str().unwrap_or("none"))
    }
}
