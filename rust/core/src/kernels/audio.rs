//! WAV and FLAC files as arrays of samples by channels.

use std::io::Read;

use serde::Deserialize;

use crate::dtype::DType;
use crate::{Error, Result};

/// A program that writes to a pipe cannot go back to give the length, and leaves one at least this large.
const UNKNOWN_LENGTH: usize = 0x7fff_f000;
/// The tags of a WAV file's encoding.
const PCM: u16 = 1;
const FLOAT: u16 = 3;
const EXTENSIBLE: u16 = 0xfffe;
const FULL_SCALE: f64 = (1u64 << 31) as f64;
/// Samples are converted this many at a time, in cache.
const BLOCK_FRAMES: usize = 1024;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decoder {
    pub channels: Option<usize>,
    /// Floats have a full scale of 1, and integers that of their type.
    pub dtype: DType,
    /// What the file must have.
    pub sample_rate: Option<u32>,
    /// Whether integers keep the scale of the smallest type that holds them.
    #[serde(default)]
    pub unscaled: bool,
}

struct Header {
    frames: usize,
    channels: usize,
    sample_rate: u32,
    bits: u32,
}

enum Samples<'a> {
    Wav { data: &'a [u8], is_float: bool },
    Flac(Box<claxon::FlacReader<&'a [u8]>>),
}

impl Decoder {
    pub fn shape(&self, encoded: &[u8]) -> Result<[usize; 2]> {
        let (header, _) = self.open(encoded)?;
        Ok([header.frames, self.channels.unwrap_or(header.channels)])
    }

    /// Writes the samples to the start of `out`.
    pub fn decode(&self, encoded: &[u8], out: &mut [u8]) -> Result<()> {
        let (header, samples) = self.open(encoded)?;
        let channels = self.channels.unwrap_or(header.channels);
        let (mut rest, mut mixed) = (&mut out[..header.frames * channels * self.dtype.size()], Vec::new());
        let mut write = |block: &[f64]| {
            let block =
                if channels == header.channels { block } else { mix(block, header.channels, channels, &mut mixed) };
            let out = rest.split_off_mut(..block.len() * self.dtype.size());
            out.map(|out| self.convert(block, header.bits, out))
                .ok_or_else(|| damaged("FLAC", "it has samples too many"))
        };
        match samples {
            Samples::Wav { data, is_float } => wav_blocks(data, &header, is_float, &mut write)?,
            Samples::Flac(mut reader) => flac_blocks(&mut reader, Some(header.frames), &mut write)?,
        }
        if rest.is_empty() { Ok(()) } else { Err(cut("FLAC")) }
    }

    fn open<'a>(&self, encoded: &'a [u8]) -> Result<(Header, Samples<'a>)> {
        let encoded = after_id3(encoded).unwrap_or(encoded);
        let (header, samples) = match encoded.first_chunk() {
            Some(b"RIFF") => open_wav(encoded)?,
            Some(b"fLaC") => open_flac(encoded)?,
            _ => {
                let start = encoded[..encoded.len().min(8)].escape_ascii();
                return Err(Error::invalid(format!(
                    "expected a WAV or FLAC file, found bytes that start with \"{start}\""
                )));
            }
        };
        let Header { channels, sample_rate, .. } = header;
        if let Some(wanted) = self.sample_rate.filter(|&wanted| wanted != sample_rate) {
            return Err(Error::invalid(format!("expected a sample rate of {wanted}, found {sample_rate}")));
        }
        match self.channels.filter(|&wanted| wanted != channels && wanted.min(channels) != 1) {
            Some(wanted) => Err(Error::invalid(format!("{channels} channels cannot be mixed to {wanted}"))),
            None => Ok((header, samples)),
        }
    }

    /// A narrower integer drops the low bits, and a float beyond the full scale saturates.
    fn convert(&self, block: &[f64], stored_bits: u32, out: &mut [u8]) {
        fn each<const N: usize>(block: &[f64], out: &mut [u8], convert: impl Fn(f64) -> [u8; N]) {
            out.as_chunks_mut().0.iter_mut().zip(block).for_each(|(out, &sample)| *out = convert(sample));
        }
        let bits = 8 * self.dtype.size() as u32;
        let dropped = 32 - if self.unscaled { stored_bits.next_power_of_two().min(bits) } else { bits }.min(32);
        let integer = |sample: f64| (sample * FULL_SCALE) as i32 >> dropped;
        match self.dtype {
            DType::Int16 => each(block, out, |sample| (integer(sample) as i16).to_le_bytes()),
            DType::Int32 => each(block, out, |sample| integer(sample).to_le_bytes()),
            DType::Float64 => each(block, out, f64::to_le_bytes),
            _ => each(block, out, |sample| (sample as f32).to_le_bytes()),
        }
    }
}

/// The sample rate of a WAV file, and the bits that each sample takes.
pub fn wav_format(encoded: &[u8]) -> Result<[u32; 2]> {
    if !encoded.starts_with(b"RIFF") {
        return Err(Error::invalid("this is not a WAV file"));
    }
    open_wav(encoded).map(|(header, _)| [header.sample_rate, header.bits])
}

/// Some programs put the tag of an MP3 file before a FLAC file. Its size has seven bits in each byte.
fn after_id3(encoded: &[u8]) -> Option<&[u8]> {
    let ([_, _, flags, size @ ..], rest) = encoded.strip_prefix(b"ID3")?.split_first_chunk::<7>()?;
    let footer = if flags & 0x10 == 0 { 0 } else { 10 };
    rest.get(size.iter().fold(0, |size, &byte| size << 7 | usize::from(byte)) + footer..)
}

/// One channel is the mean of many, and many are copies of one.
fn mix<'a>(block: &[f64], from: usize, to: usize, mixed: &'a mut Vec<f64>) -> &'a [f64] {
    let means = block.chunks_exact(from).map(|frame| frame.iter().sum::<f64>() / from as f64);
    mixed.clear();
    mixed.extend(means.flat_map(|mean| std::iter::repeat_n(mean, to)));
    mixed
}

fn cut(format: &str) -> Error {
    Error::invalid(format!("the {format} file is cut short"))
}

fn damaged(format: &str, reason: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the {format} file cannot be read: {reason}"))
}

fn unsupported_wav() -> Error {
    damaged("WAV", "its encoding is not supported; only plain integers and 32-bit floats are read")
}

/// hound gets only the chunks that it needs, since it loses its place after one of an odd length.
fn open_wav(encoded: &[u8]) -> Result<(Header, Samples<'_>)> {
    let (start, mut rest) = encoded.split_first_chunk::<12>().ok_or_else(|| cut("WAV"))?;
    let length_in = |header: &[u8]| bytemuck::pod_read_unaligned::<u32>(&header[4..8]) as usize;
    let mut format = &[][..];
    let data = loop {
        let (header, body) = rest.split_first_chunk::<8>().ok_or_else(|| cut("WAV"))?;
        let len = length_in(header);
        if header.starts_with(b"data") {
            let was_never_set = len == 0 && length_in(start) + 8 <= encoded.len() - body.len();
            break if len >= UNKNOWN_LENGTH || was_never_set {
                // A byte after the last whole frame pads the chunk to an even length.
                let frame = format.get(20..22).map_or(1, bytemuck::pod_read_unaligned::<u16>).max(1) as usize;
                &body[..body.len() - usize::from(body.len() % frame == 1 && body.len().is_multiple_of(2))]
            } else {
                body.get(..len).ok_or_else(|| cut("WAV"))?
            };
        }
        let (chunk, after) = rest.split_at_checked(8 + len.next_multiple_of(2)).ok_or_else(|| cut("WAV"))?;
        (format, rest) = (if header.starts_with(b"fmt ") { chunk } else { format }, after);
    };
    // hound would call some of these files ill-formed.
    let field = |at: usize| format.get(at..at + 2).map(bytemuck::pod_read_unaligned::<u16>);
    if !matches!((field(8), field(22)), (None | Some(PCM | EXTENSIBLE), _) | (Some(FLOAT), None | Some(32))) {
        return Err(unsupported_wav());
    }
    let data_header = [*b"data", (data.len() as u32).to_le_bytes()];
    let reader = hound::WavReader::new(start.chain(format).chain(data_header.as_flattened())).map_err(|error| {
        if let hound::Error::Unsupported = error { unsupported_wav() } else { damaged("WAV", error) }
    })?;
    let spec = reader.spec();
    let width = data.len().checked_div(reader.len() as usize).unwrap_or(spec.bits_per_sample.div_ceil(8).into());
    let is_float = spec.sample_format == hound::SampleFormat::Float;
    if width > 4 || (is_float && width != 4) {
        return Err(unsupported_wav());
    }
    let (frames, channels) = (reader.duration() as usize, spec.channels.into());
    Ok((
        Header { frames, channels, sample_rate: spec.sample_rate, bits: 8 * width as u32 },
        Samples::Wav { data, is_float },
    ))
}

fn wav_blocks(
    data: &[u8],
    header: &Header,
    is_float: bool,
    write: &mut impl FnMut(&[f64]) -> Result<()>,
) -> Result<()> {
    fn each<const N: usize>(bytes: &[u8], block: &mut Vec<f64>, read: impl Fn([u8; N]) -> f64) {
        block.extend(bytes.as_chunks().0.iter().copied().map(read));
    }
    let (width, mut block) = (header.bits as usize / 8, Vec::new());
    let integer = |bytes| f64::from(i32::from_le_bytes(bytes)) / FULL_SCALE;
    data.chunks(BLOCK_FRAMES * header.channels * width).try_for_each(|bytes| {
        block.clear();
        match width {
            1 => each(bytes, &mut block, |[a]| integer([0, 0, 0, a ^ 0x80])),
            2 => each(bytes, &mut block, |[a, b]| integer([0, 0, a, b])),
            3 => each(bytes, &mut block, |[a, b, c]| integer([0, a, b, c])),
            _ if is_float => each(bytes, &mut block, |bytes| f32::from_le_bytes(bytes).into()),
            _ => each(bytes, &mut block, integer),
        }
        write(&block)
    })
}

fn flac_error(error: claxon::Error) -> Error {
    if let claxon::Error::IoError(_) = error { cut("FLAC") } else { damaged("FLAC", error) }
}

fn open_flac(encoded: &[u8]) -> Result<(Header, Samples<'_>)> {
    let options = claxon::FlacReaderOptions { metadata_only: false, read_vorbis_comment: false };
    let open = || claxon::FlacReader::new_ext(encoded, options).map_err(flac_error);
    let reader = open()?;
    let claxon::metadata::StreamInfo { samples, channels, sample_rate, bits_per_sample: bits, .. } =
        reader.streaminfo();
    let mut frames = samples.unwrap_or(0) as usize;
    if samples.is_none() {
        flac_blocks(&mut open()?, None, &mut |block| {
            frames += block.len() / channels as usize;
            Ok(())
        })?;
    }
    Ok((Header { frames, channels: channels as usize, sample_rate, bits }, Samples::Flac(Box::new(reader))))
}

/// It stops after `frames`, since a tag may follow them.
fn flac_blocks(
    reader: &mut claxon::FlacReader<&[u8]>,
    frames: Option<usize>,
    write: &mut impl FnMut(&[f64]) -> Result<()>,
) -> Result<()> {
    let (info, mut left) = (reader.streaminfo(), frames.unwrap_or(usize::MAX));
    let (mut blocks, mut buffer, mut samples) = (reader.blocks(), Vec::new(), Vec::new());
    let scale = 2f64.powi(1 - info.bits_per_sample as i32);
    while left > 0
        && let Some(block) = blocks.read_next_or_eof(buffer).map_err(flac_error)?
    {
        if block.channels() != info.channels {
            return Err(damaged("FLAC", "its number of channels changes"));
        }
        samples.resize(block.len() as usize, 0.0);
        for channel in 0..info.channels {
            let places = samples.iter_mut().skip(channel as usize).step_by(info.channels as usize);
            places.zip(block.channel(channel)).for_each(|(place, &sample)| *place = f64::from(sample) * scale);
        }
        if samples.iter().fold(false, |any, sample| any | (sample.abs() > 1.0)) {
            return Err(damaged("FLAC", format!("its samples do not fit its {} bits", info.bits_per_sample)));
        }
        write(&samples)?;
        (left, buffer) = (left.saturating_sub(block.duration() as usize), block.into_buffer());
    }
    Ok(())
}
