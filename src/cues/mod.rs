//! Small linear models that are built into the program beside the network: whether a GPU is involved, whose turn it is,
//! and where a thread starts among the rows of a table. `train::cues` fits them.

pub(crate) mod conversations;
pub(crate) mod gpu;
pub(crate) mod starts;
pub(crate) mod turn;

use std::path::Path;
use std::sync::LazyLock;

use safetensors::Dtype;

use self::starts::Starts;
use self::turn::{TURNS, Turns};
use crate::lexical::Ngrams;
use crate::model::store::{read_ngrams, write_ngrams};
use crate::model::tensor_file::{Reader, Writer};

pub(crate) struct Cues {
    pub gpu: Ngrams,
    pub turns: Turns,
    pub starts: Starts,
}

pub(crate) static BUILTIN: LazyLock<Cues> = LazyLock::new(|| {
    let file = Reader::in_place(include_bytes!("../../models/cues.safetensors"));
    file.and_then(|file| Cues::read(&file)).expect("the built-in cues have this program's format")
});

impl Cues {
    fn read(file: &Reader) -> Result<Self, String> {
        let width = file.values::<f32>("turns.vector", Dtype::F32)?.len() / TURNS.len();
        Ok(Self {
            gpu: read_ngrams(file, "gpu", 1)?,
            turns: Turns {
                by_words: read_ngrams(file, "turns.by_words", TURNS.len())?,
                beside_vector: read_ngrams(file, "turns.beside_vector", TURNS.len())?,
                vector: file.matrix("turns.vector", width, TURNS.len())?,
                network: file.values("turns.network", Dtype::U8)?,
            },
            starts: Starts {
                vocabulary: read_ngrams(file, "starts.vocabulary", 0)?,
                alone: read_ngrams(file, "starts.alone", 1)?,
                in_context: read_ngrams(file, "starts.in_context", 1)?,
            },
        })
    }

    pub(crate) fn save(&self, path: &Path) -> crate::Result<()> {
        let (Self { gpu, turns, starts }, mut writer) = (self, Writer::default());
        write_ngrams(&mut writer, "gpu", gpu);
        write_ngrams(&mut writer, "turns.by_words", &turns.by_words);
        write_ngrams(&mut writer, "turns.beside_vector", &turns.beside_vector);
        writer.matrix("turns.vector", &turns.vector);
        writer.values("turns.network", Dtype::U8, &[turns.network.len()], &turns.network);
        write_ngrams(&mut writer, "starts.vocabulary", &starts.vocabulary);
        write_ngrams(&mut writer, "starts.alone", &starts.alone);
        write_ngrams(&mut writer, "starts.in_context", &starts.in_context);
        writer.save(path).map(drop)
    }
}
