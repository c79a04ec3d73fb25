//! A stand-in for a web server, on loopback.
//!
//! It serves a folder whose files are all from 2020, and asks for a password under `/private`.
//! `/echo` describes the request and `/length` its length, `/moved/X` redirects to `/X`, and `/cut`
//! breaks off. Any path with `?to=X` redirects to `X`. A file that ends in `.encoded` is sent as
//! encoded with gzip.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

/// `admin:open sesame`
const LOGIN: &str = "Basic YWRtaW46b3BlbiBzZXNhbWU=";

pub struct WebServer {
    pub url: String,
    requests: Arc<AtomicUsize>,
}

impl WebServer {
    pub fn start(folder: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&requests);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                counter.fetch_add(1, Ordering::SeqCst);
                // A client that hangs up has heard enough.
                answer(&stream, &folder).ok();
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

fn answer(mut stream: &TcpStream, folder: &Path) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split([' ', '?']);
    let (method, path) = (words.next().unwrap(), words.next().unwrap());
    let target = head[0].split(' ').nth(1).and_then(|it| it.split_once("?to=")).map(|it| it.1);
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> =
        headers.map(|(name, value)| (name.to_lowercase(), value)).collect();
    let header = |name: &str| headers.get(name).copied().unwrap_or_default();
    let mut sent = String::new();
    reader.take(header("content-length").parse().unwrap_or(0)).read_to_string(&mut sent)?;

    let redirect = target.or(path.strip_prefix("/moved")).map(|to| format!("Location: {to}"));
    let (status, extra, body) = match fs::read(folder.join(&path[1..])) {
        _ if let Some(location) = &redirect => ("302 Found", location.as_str(), Vec::new()),
        _ if path.starts_with("/private") && header("authorization") != LOGIN => {
            ("401 Unauthorized", "WWW-Authenticate: Basic realm=\"lab\"", Vec::new())
        }
        _ if path == "/echo" => {
            let (kind, token) = (header("content-type"), header("x-token"));
            let echo =
                serde_json::json!({"method": method, "type": kind, "token": token, "body": sent});
            ("200 OK", "Content-Type: application/json", echo.to_string().into())
        }
        _ if path == "/length" => (
            "200 OK",
            "Content-Type: text/javascript",
            format!("[{}]", header("content-length")).into(),
        ),
        Ok(body) if path.ends_with(".encoded") => ("200 OK", "Content-Encoding: gzip", body),
        _ if path == "/cut" => ("200 OK", "Content-Type: text/plain", b"half".into()),
        Ok(_) if !header("if-modified-since").is_empty() => {
            ("304 Not Modified", "Age: 0", Vec::new())
        }
        Ok(body) => ("200 OK", "Last-Modified: Wed, 01 Jan 2020 00:00:00 GMT", body),
        Err(_) => ("404 Not Found", "Content-Type: text/plain", b"no such file".into()),
    };
    let length = body.len() * if path == "/cut" { 2 } else { 1 };
    let head = format!(
        "HTTP/1.1 {status}\r\n{extra}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    stream.write_all(head.as_bytes())?;
    stream.write_all(if method == "HEAD" { &[] } else { &body })
}
