//! The zip around an Office file's parts.

use std::io::{Cursor, Read, Write};

use zip::{
    CompressionMethod, ZipArchive, ZipWriter, read::ZipFile, result::ZipResult, write::SimpleFileOptions,
};

use crate::Error;

pub(crate) const SIGNATURE: &[u8] = b"PK\x03\x04";
/// For all the Office files of one message together.
pub(crate) const MAX_INFLATED_BYTES: usize = 128 << 20;
const MAX_PARTS: usize = 10_000;
/// Within a tenth of the best size for XML, in a fraction of its time.
const DEFLATE_LEVEL: i64 = 2;
const DAMAGED: Error = Error::Office("its zip is damaged or encrypted");

/// The fixed lengths of a zip's records, and where a header has the lengths of its name and extra fields.
const LOCAL_HEADER: (usize, usize) = (30, 26);
const CENTRAL_HEADER: (usize, usize) = (46, 28);
const END_RECORD: usize = 22;
const DESCRIPTOR: (&[u8], usize) = (b"PK\x07\x08", 16);
/// The extra field in which Office leaves room for a part to grow: four bytes, and then zeros.
const PADDING: [u8; 2] = [0x20, 0xa2];

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

pub(super) struct Package {
    pub(super) parts: Vec<Part>,
    /// Whether the zip holds nothing but these: no comment, no extra field and no stray bytes.
    pub(super) is_bare: bool,
}

pub(super) struct Part {
    pub(super) name: String,
    pub(super) bytes: Vec<u8>,
    compresses: bool,
}

pub(super) fn open(bytes: &[u8]) -> Result<Archive<'_>, Error> {
    let archive = bytes.starts_with(SIGNATURE).then(|| ZipArchive::new(Cursor::new(bytes)).ok());
    archive.flatten().ok_or(DAMAGED)
}

impl Package {
    /// Inflates the parts whose names are `wanted`, and takes their size from `inflatable`.
    pub(super) fn read(
        bytes: &[u8],
        inflatable: &mut usize,
        wanted: fn(&str) -> bool,
    ) -> Result<Self, Error> {
        let mut archive = open(bytes)?;
        if archive.len() > MAX_PARTS {
            return Err(Error::TooMuch { limit: MAX_PARTS, of: "parts in an Office file" });
        }
        if archive.has_duplicate_names() || archive.has_overlapping_entries().unwrap_or(true) {
            return Err(DAMAGED);
        }
        let (mut parts, mut accounted) = (Vec::new(), Some(END_RECORD));
        for index in 0..archive.len() {
            let mut file = archive.by_index(index).map_err(|_| DAMAGED)?;
            accounted = accounted.and_then(|sum| Some(sum + bare_length(bytes, &file)?));
            let name = file.name().map_err(|_| DAMAGED)?.into_owned();
            if wanted(&name) {
                let compresses = file.compressed_size() < file.size() - file.size() / 8;
                parts.push(Part { name, bytes: inflate(&mut file, inflatable)?, compresses });
            }
        }
        Ok(Self { parts, is_bare: accounted == Some(bytes.len()) })
    }

    /// The same parts always give the same bytes.
    pub(super) fn write(&self) -> Result<Vec<u8>, Error> {
        let write = || -> ZipResult<_> {
            let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
            for part in &self.parts {
                writer.start_file(&part.name, part.options())?;
                writer.write_all(&part.bytes)?;
            }
            Ok(writer.finish()?.into_inner())
        };
        write().map_err(|_| Error::Office("two of its parts would have the same name"))
    }
}

impl Part {
    fn options(&self) -> SimpleFileOptions {
        let (method, level) = match self.compresses {
            true => (CompressionMethod::Deflated, Some(DEFLATE_LEVEL)),
            false => (CompressionMethod::Stored, None),
        };
        SimpleFileOptions::DEFAULT.compression_method(method).compression_level(level)
    }
}

fn inflate(file: &mut ZipFile<'_, impl Read>, inflatable: &mut usize) -> Result<Vec<u8>, Error> {
    let size = usize::try_from(file.size()).ok().filter(|size| size <= inflatable);
    let size =
        size.ok_or(Error::TooMuch { limit: MAX_INFLATED_BYTES >> 20, of: "MiB in inflated Office files" })?;
    *inflatable -= size;
    let mut bytes = Vec::with_capacity(size);
    let length = file.take(size as u64 + 1).read_to_end(&mut bytes).map_err(|_| DAMAGED)?;
    (length == size).then_some(bytes).ok_or(DAMAGED)
}

/// How many bytes of `zip` an entry takes, unless its headers hold more than its name.
fn bare_length(zip: &[u8], file: &ZipFile<'_, impl Read>) -> Option<usize> {
    let header = |start: u64, (fixed, lengths): (usize, usize)| {
        let header = zip.get(usize::try_from(start).ok()?..)?;
        let length = |at: usize| Some(usize::from(u16::from_le_bytes(*header.get(at..)?.first_chunk()?)));
        let (name, rest) = header.get(fixed..)?.split_at_checked(length(lengths)?)?;
        let extra = rest.get(..length(lengths + 2)?)?;
        let is_padding = || extra.starts_with(&PADDING) && extra.iter().skip(8).all(|&byte| byte == 0);
        (name == file.name_raw() && (extra.is_empty() || is_padding()))
            .then(|| fixed + name.len() + extra.len())
    };
    let local = header(file.header_start(), LOCAL_HEADER)?;
    let entry = local.checked_add(usize::try_from(file.compressed_size()).ok()?)?;
    let after = zip.get(usize::try_from(file.header_start()).ok()?..)?.get(entry..)?;
    let descriptor = if after.starts_with(DESCRIPTOR.0) { DESCRIPTOR.1 } else { 0 };
    Some(entry + descriptor + header(file.central_header_start(), CENTRAL_HEADER)?)
}
