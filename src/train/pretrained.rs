//! Takes the encoder from a BERT or DistilBERT model in Hugging Face's layout.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::start::Start;
use crate::model::config::StackShape;
use crate::model::matrix::Matrix;
use crate::model::store::{CONFIG, TOKENIZER, WEIGHTS};
use crate::model::tensor_file::Reader;
use crate::text::input::ROLES;
use crate::text::tokenizer::Tokenizer;
use crate::{Error, Result};

struct Family {
    model_type: &'static str,
    /// The settings for width, layers, heads, inner width and activation.
    settings: [&'static str; 5],
    layer: &'static str,
    qkv: [&'static str; 3],
    /// In the order of `PARTS`.
    parts: [&'static str; 5],
}

const PARTS: [&str; 5] = ["mix", "attention_norm", "up", "down", "output_norm"];
const FAMILIES: [Family; 2] = [
    Family {
        model_type: "bert",
        settings: ["hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "hidden_act"],
        layer: "encoder.layer",
        qkv: ["attention.self.query", "attention.self.key", "attention.self.value"],
        parts: [
            "attention.output.dense",
            "attention.output.LayerNorm",
            "intermediate.dense",
            "output.dense",
            "output.LayerNorm",
        ],
    },
    Family {
        model_type: "distilbert",
        settings: ["dim", "n_layers", "n_heads", "hidden_dim", "activation"],
        layer: "transformer.layer",
        qkv: ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
        parts: ["attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"],
    },
];

pub(super) fn load(folder: &Path) -> Result<Start> {
    let unusable = |file: &str, problem: String| {
        let remedy = format!("--init takes a BERT or DistilBERT model with {CONFIG}, {TOKENIZER} and {WEIGHTS}");
        Error::model(folder.join(file).display(), format!("{problem}; {remedy}"))
    };
    let read = |file: &str| std::fs::read(folder.join(file)).map_err(|error| unusable(file, error.to_string()));
    let config: Value = serde_json::from_slice(&read(CONFIG)?).map_err(|error| unusable(CONFIG, error.to_string()))?;
    let family = FAMILIES.iter().find(|family| config["model_type"] == family.model_type);
    let family = family.ok_or_else(|| unusable(CONFIG, format!("its model_type is {}", config["model_type"])))?;
    let is_usual = |setting: &Value, usual: &str| setting.as_str().is_none_or(|name| name.starts_with(usual));
    if !is_usual(&config[family.settings[4]], "gelu") || !is_usual(&config["position_embedding_type"], "absolute") {
        return Err(unusable(CONFIG, "it needs GELU and absolute positions".into()));
    }
    let size = |name: &str| {
        let size = config[name].as_u64().filter(|size| (1..1 << 22).contains(size));
        size.map(|size| size as usize).ok_or_else(|| unusable(CONFIG, format!("it has no usable {name}")))
    };
    let [width, layers, heads, inner_width] = [0, 1, 2, 3].map(|index| size(family.settings[index]));
    let (width, shape) = (width?, StackShape { layers: layers?, heads: heads?, inner_width: inner_width? });
    let tables = [size("vocab_size")?, size("max_position_embeddings")?, size("type_vocab_size").unwrap_or(0)];
    let tokenizer = Tokenizer::from_json(String::from_utf8_lossy(&read(TOKENIZER)?).into_owned());
    let tokenizer = tokenizer.map_err(|problem| unusable(TOKENIZER, problem))?;
    if tokenizer.size() > tables[0] {
        return Err(unusable(TOKENIZER, "it has more tokens than the network".into()));
    }
    let weights = Reader::new(&read(WEIGHTS)?).and_then(|file| weights(&file, family, width, shape, tables));
    Ok(Start {
        tokenizer: tokenizer.into(),
        weights: weights.map_err(|problem| unusable(WEIGHTS, problem))?,
        width,
        epsilon: config["layer_norm_eps"].as_f64().unwrap_or(1e-12) as f32,
        encoder: shape,
        trained: None,
    })
}

fn weights(
    file: &Reader,
    family: &Family,
    width: usize,
    shape: StackShape,
    [words, positions, types]: [usize; 3],
) -> Result<HashMap<String, Matrix>, String> {
    let matrix = |name: String, rows, columns| {
        // Models with a task head prefix their names, and the oldest call a layer norm's parameters gamma and beta.
        let old = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta");
        let spellings = [format!("{}.{name}", family.model_type), format!("{}.{old}", family.model_type), old];
        file.matrix(spellings.iter().find(|name| file.has(name)).unwrap_or(&name), rows, columns).map(Matrix::widened)
    };
    let first_type = match types {
        0 => vec![0.0; width],
        _ => matrix("embeddings.token_type_embeddings.weight".into(), types, width)?.floats()[..width].to_vec(),
    };
    let mut weights = HashMap::from([
        ("encoder.words".into(), matrix("embeddings.word_embeddings.weight".into(), words, width)?),
        ("encoder.positions".into(), matrix("embeddings.position_embeddings.weight".into(), positions, width)?),
        ("encoder.roles".into(), Matrix::new(ROLES, width, first_type.repeat(ROLES))),
    ]);
    // Stacks `sources`, each `rows` by `columns`. A norm has one row.
    let mut take = |name: String, sources: &[String], rows: usize, columns: usize| {
        for (part, rows, columns) in [("weight", rows, columns), ("bias", 1, if rows == 1 { columns } else { rows })] {
            let parts =
                sources.iter().map(|source| Ok(matrix(format!("{source}.{part}"), rows, columns)?.floats().to_vec()));
            let values = parts.collect::<Result<Vec<_>, String>>()?.concat();
            let rows = if rows == 1 { 1 } else { rows * sources.len() };
            weights.insert(format!("{name}.{part}"), Matrix::new(rows, values.len() / rows, values));
        }
        Ok::<(), String>(())
    };
    take("encoder.norm".into(), &["embeddings.LayerNorm".into()], 1, width)?;
    let shapes = [(width, width), (1, width), (shape.inner_width, width), (width, shape.inner_width), (1, width)];
    for layer in 0..shape.layers {
        let source = |part: &str| format!("{}.{layer}.{part}", family.layer);
        take(format!("encoder.{layer}.qkv"), &family.qkv.map(source), width, width)?;
        for ((name, part), (rows, columns)) in PARTS.into_iter().zip(family.parts).zip(shapes) {
            take(format!("encoder.{layer}.{name}"), &[source(part)], rows, columns)?;
        }
    }
    Ok(weights)
}

#[cfg(test)]
mod tests {
    use super::super::{Data, Recipe, hub, starter_corpus};
    use crate::model::tuned::{Tuned, Workspace};
    use crate::ops::precision::Precision;
    use crate::text::input::{Input, PostInput};

    #[derive(serde::Deserialize)]
    struct Reference {
        model: String,
        cases: Vec<(Vec<u32>, Vec<f32>)>,
    }

    #[test]
    #[ignore = "run by eval/encoder_check.py, which needs PyTorch and the hub"]
    fn the_encoder_gives_pytorchs_outputs() {
        let reference: Reference = serde_json::from_reader(std::io::stdin()).unwrap();
        let data = Data { train: starter_corpus(), ..Data::default() };
        let start = super::load(&hub::download(&reference.model).unwrap()).unwrap();
        let model = start.into_model(&Recipe::default(), &data).unwrap();
        let network = Tuned::new(model.config.layout(), &model.weights, Precision::F32);
        for (tokens, expected) in reference.cases {
            let input = Input { posts: vec![PostInput { tokens, role: 0, traits: Default::default(), noise: 0 }] };
            let found = network.vectors(&model.weights, &[&input.posts[0]], &mut Workspace::default());
            let gap = found.iter().zip(&expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            println!("{} tokens: largest difference {gap:.1e}", input.tokens());
            crate::ops::checks::assert_close(&found, &expected, 1e-4);
        }
    }
}
