//! Decodes `Content-Encoding`, as a stream, so that a small body cannot expand past a limit unseen.

use std::{io, pin::Pin};

use async_compression::{
    tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder},
    zstd::DParameter,
};
use bytes::Bytes;
use futures_util::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use http::{HeaderMap, header::CONTENT_ENCODING};
use tokio::io::{AsyncBufRead, AsyncRead, BufReader};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::{
    body::{self, Bounds, ReadError},
    buffers::SMALL_BYTES,
    headers,
};

const MAX_STACKED: usize = 2;
/// 128 MiB, the most that zstd's own tool uses by default.
const MAX_ZSTD_WINDOW_LOG: u32 = 27;
const CHUNK_BYTES: usize = 64 << 10;

pub type Chunks = BoxStream<'static, io::Result<Bytes>>;

/// The codings of a body, in the order in which they were applied.
pub struct Codings(Vec<Coding>);

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("its `Content-Encoding` is not gzip, deflate, br or zstd, or stacks more than {MAX_STACKED} of them")]
pub struct UnknownCoding;

impl Codings {
    pub fn of(headers: &HeaderMap) -> Result<Self, UnknownCoding> {
        let names =
            headers::list(headers, &CONTENT_ENCODING).filter(|name| !name.eq_ignore_ascii_case("identity"));
        let codings = names.map(|name| match name.to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Coding::Gzip),
            "deflate" => Some(Coding::Deflate),
            "br" => Some(Coding::Brotli),
            "zstd" => Some(Coding::Zstd),
            _ => None,
        });
        codings
            .collect::<Option<Vec<_>>>()
            .filter(|all| all.len() <= MAX_STACKED)
            .map(Self)
            .ok_or(UnknownCoding)
    }

    pub fn is_identity(&self) -> bool {
        self.0.is_empty()
    }

    /// A stream that is cut short or has anything after its end gives an error.
    pub fn decode(&self, chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Chunks {
        if self.is_identity() {
            return chunks.boxed();
        }
        let coded: Pin<Box<dyn AsyncBufRead + Send>> = Box::pin(StreamReader::new(chunks));
        let decoded = self
            .0
            .iter()
            .rev()
            .fold(coded, |reader, coding| Box::pin(BufReader::new(coding.decoder(reader))));
        ReaderStream::with_capacity(decoded, CHUNK_BYTES).boxed()
    }

    pub async fn decode_whole(&self, coded: &Bytes, bounds: Bounds) -> Result<Bytes, ReadError> {
        if self.is_identity() {
            return Ok(coded.clone());
        }
        let decoded = || self.decode(stream::iter([Ok(coded.clone())]));
        let small = Bounds { limit: bounds.limit.min(SMALL_BYTES), buffers: None, ..bounds };
        let tried = body::collect(&mut decoded(), 0, small).await;
        match tried {
            // A decoder that has started holds its window, so one that must wait for room starts anew.
            Err(ReadError::TooLarge) => body::collect(&mut decoded(), bounds.limit, bounds).await,
            tried => tried,
        }
    }
}

impl Coding {
    fn decoder(self, coded: Pin<Box<dyn AsyncBufRead + Send>>) -> Pin<Box<dyn AsyncRead + Send>> {
        // Without `multiple_members`, a decoder stops at the first end and leaves what follows unread.
        macro_rules! to_the_end {
            ($decoder:expr) => {{
                let mut decoder = $decoder;
                decoder.multiple_members(true);
                Box::pin(decoder)
            }};
        }
        match self {
            Self::Gzip => to_the_end!(GzipDecoder::new(coded)),
            Self::Deflate => to_the_end!(ZlibDecoder::new(coded)),
            Self::Brotli => to_the_end!(BrotliDecoder::new(coded)),
            Self::Zstd => to_the_end!(ZstdDecoder::with_params(
                coded,
                &[DParameter::window_log_max(MAX_ZSTD_WINDOW_LOG)]
            )),
        }
    }
}
