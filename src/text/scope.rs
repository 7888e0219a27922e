//! Notices text that the built-in labels were not made for. A network is as sure about a recipe as about a traceback.

use super::lines::{Kind, lines, prefix};
use crate::Thread;

const POSTS: usize = 4;
const POST_BYTES: usize = 4000;

/// Common in English, and no common word in its neighbours.
const ENGLISH: &str = "the and to of it that this with for not you have but when what how can be are my on from if there \
    using get does doesn use would should why after any or at by as i is has we";
const FOREIGN: &str = "der das und nicht ich ist mit ein eine wenn beim wie auf habe bei mein le les une est pas avec que \
    je dans pour sur des du mon qui el los las una con por para cuando pero mi del al como se um uma não ao meu com quando \
    che di il non per ho sono het een niet van ik nie się jest na jak saya yang tidak ve bir bu không tôi khi de la en un";
/// Beginnings of words that a thread about software, GPUs or models can hardly do without.
const TECHNICAL: &str = "error exception traceback bug crash install import compil debug runtime gpu cpu cuda cudnn nvidia \
    rocm amd nccl vram driver kernel tensor torch pytorch keras jax numpy python onnx caffe mxnet llama vllm wandb slicer \
    model layer batch epoch gradient autograd dataset dataloader optimiz neural embedding checkpoint inference convolution \
    conv lstm rnn cnn dtype float array matrix api function parameter argument variable version module librar script code \
    linux ubuntu docker config memory loss nan segfault segmentation tokeniz quantiz classif training dimension github \
    plugin server backend output input doc file log tf gguf lora pip conda dicom volume build accuracy train";

/// Why no verdict on this thread should be trusted, if there is such a reason.
pub(crate) fn objection(thread: &Thread) -> Option<&'static str> {
    let mut counts = Counts::default();
    counts.add(&thread.title, Kind::Prose);
    for post in thread.posts.iter().take(POSTS) {
        lines(prefix(&post.text, POST_BYTES)).into_iter().for_each(|line| counts.add(line.text, line.kind));
    }
    let Counts { words, prose, english, foreign, other_script, technical, errors } = counts;
    if foreign >= 2 && foreign > english || other_script >= 4 && 2 * other_script > prose {
        Some("the text does not look like English, the only language that the model knows")
    } else if errors == 0 && (words < 3 || technical == 0 || 40 * technical < words.min(200)) {
        Some("the text does not look like a support thread about GPUs or deep learning")
    } else {
        None
    }
}

#[derive(Default)]
struct Counts {
    words: usize,
    prose: usize,
    english: usize,
    foreign: usize,
    other_script: usize,
    technical: usize,
    errors: usize,
}

impl Counts {
    fn add(&mut self, line: &str, kind: Kind) {
        use std::collections::HashSet;
        use std::sync::LazyLock;
        static LISTS: LazyLock<[HashSet<&str>; 3]> =
            LazyLock::new(|| [ENGLISH, FOREIGN, TECHNICAL].map(|list| list.split_whitespace().collect()));
        let [english, foreign, technical] = &*LISTS;
        self.errors += usize::from(kind == Kind::Error);
        for word in line.to_lowercase().split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
            self.words += 1;
            // A short stem must be the whole word or its plural: "log" is no sign in "logic".
            let is_stem = |end: usize| (end >= 5 || word[end..].len() <= 1) && technical.contains(&word[..end]);
            self.technical += usize::from(word.is_ascii() && (2..=word.len().min(12)).any(is_stem));
            // Scripts without spaces have about one word in two characters.
            let other_letters =
                word.chars().filter(|&c| c > '\u{24f}' && !('\u{1e00}'..'\u{1f00}').contains(&c)).count();
            self.other_script += other_letters.div_ceil(2);
            if kind == Kind::Prose {
                self.prose += 1;
                self.english += usize::from(english.contains(word));
                self.foreign += usize::from(foreign.contains(word));
            }
        }
    }
}
