//! A client that sends exact messages, for what a driver hides or would never do.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::{Buf, BufMut};
use itertools::Itertools;
use postgres_protocol::authentication::sasl::{ChannelBinding, ScramSha256};

use crate::harness::{PASSWORD, Process};

pub const VERSION_3_0: u32 = 3 << 16;

pub struct Raw {
    stream: TcpStream,
    /// The body of BackendKeyData.
    pub cancel_key: Vec<u8>,
}

impl Raw {
    pub fn open(server: &Process) -> Self {
        let stream = TcpStream::connect(server.address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        Self {
            stream,
            cancel_key: Vec::new(),
        }
    }

    pub fn login(server: &Process) -> Self {
        let mut raw = Self::open(server);
        raw.packet(VERSION_3_0, b"user\0admin\0database\0orthant\0\0");
        let mut scram = ScramSha256::new(PASSWORD.as_bytes(), ChannelBinding::unsupported());
        scram.update(&raw.start_scram(scram.message())).unwrap();
        raw.send(b'p', scram.message());
        loop {
            match raw.receive().unwrap() {
                (b'K', key) => raw.cancel_key = key,
                (b'Z', _) => return raw,
                _ => {}
            }
        }
    }

    /// Answers the request for authentication, and returns the server's first SCRAM message.
    pub fn start_scram(&mut self, first: &[u8]) -> Vec<u8> {
        assert_eq!(
            self.receive().unwrap(),
            (b'R', b"\0\0\0\x0aSCRAM-SHA-256\0\0".to_vec())
        );
        let length = (first.len() as u32).to_be_bytes();
        self.send(b'p', &[b"SCRAM-SHA-256\0", &length[..], first].concat());
        self.receive().unwrap().1.split_off(4)
    }

    pub fn write(&mut self, bytes: &[u8]) -> &mut Self {
        self.stream.write_all(bytes).unwrap();
        self
    }

    /// Sends an untagged packet, such as the startup packet.
    pub fn packet(&mut self, code: u32, body: &[u8]) -> &mut Self {
        self.write(
            &[
                &(body.len() as u32 + 8).to_be_bytes(),
                &code.to_be_bytes(),
                body,
            ]
            .concat(),
        )
    }

    pub fn send(&mut self, tag: u8, body: &[u8]) -> &mut Self {
        self.write(&[&[tag], &(body.len() as u32 + 4).to_be_bytes()[..], body].concat())
    }

    pub fn query(&mut self, sql: &str) -> &mut Self {
        self.send(b'Q', format!("{sql}\0").as_bytes())
    }

    pub fn parse(&mut self, name: &str, sql: &str, types: &[u32]) -> &mut Self {
        let mut body = format!("{name}\0{sql}\0").into_bytes();
        body.put_u16(types.len() as u16);
        types.iter().for_each(|&oid| body.put_u32(oid));
        self.send(b'P', &body)
    }

    /// `formats` holds the code for all parameters, then that for all columns.
    pub fn bind(
        &mut self,
        portal: &str,
        statement: &str,
        values: &[&[u8]],
        formats: [u16; 2],
    ) -> &mut Self {
        let mut body = format!("{portal}\0{statement}\0").into_bytes();
        body.extend(
            [1, formats[0], values.len() as u16]
                .map(u16::to_be_bytes)
                .concat(),
        );
        for value in values {
            body.put_u32(value.len() as u32);
            body.put_slice(value);
        }
        body.extend([1, formats[1]].map(u16::to_be_bytes).concat());
        self.send(b'B', &body)
    }

    pub fn execute(&mut self, portal: &str, limit: u32) -> &mut Self {
        self.send(
            b'E',
            &[portal.as_bytes(), &[0], &limit.to_be_bytes()].concat(),
        )
    }

    /// Parse, Bind and Execute, all unnamed.
    pub fn run(&mut self, sql: &str) -> &mut Self {
        self.parse("", sql, &[])
            .bind("", "", &[], [0, 0])
            .execute("", 0)
    }

    pub fn sync(&mut self) -> &mut Self {
        self.send(b'S', b"")
    }

    pub fn byte(&mut self) -> Option<u8> {
        let mut byte = [0];
        (self.stream.read(&mut byte).unwrap() == 1).then_some(byte[0])
    }

    /// The next message; `None` once the server has closed the connection.
    pub fn receive(&mut self) -> Option<(u8, Vec<u8>)> {
        let (tag, mut length) = (self.byte()?, [0; 4]);
        self.stream.read_exact(&mut length).unwrap();
        let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
        self.stream.read_exact(&mut body).unwrap();
        Some((tag, body))
    }

    /// The replies up to ReadyForQuery or the end, each as its tag and what matters in it.
    pub fn replies(&mut self) -> String {
        let messages =
            std::iter::from_fn(|| self.receive()).take_while_inclusive(|(tag, _)| *tag != b'Z');
        messages.map(|(tag, body)| summary(tag, &body)).join(" ")
    }
}

pub fn summary(tag: u8, body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let mut strings = text.split_terminator('\0');
    let content = match tag {
        b'E' | b'N' => strings
            .find_map(|field| field.strip_prefix('C'))
            .unwrap()
            .to_owned(),
        b'C' | b'S' | b'Z' => strings.join("="),
        b'D' => cells(body)
            .into_iter()
            .map(String::from_utf8_lossy)
            .join("|"),
        _ => return char::from(tag).to_string(),
    };
    format!("{}({content})", char::from(tag))
}

/// The values in the body of a DataRow.
pub fn cells(mut body: &[u8]) -> Vec<&[u8]> {
    let cell = |body: &mut &[u8]| usize::try_from(body.get_i32()).ok();
    (0..body.get_u16())
        .map(|_| cell(&mut body).map_or(&b"NULL"[..], |length| body.split_off(..length).unwrap()))
        .collect()
}
