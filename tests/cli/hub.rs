//! Starting from a pretrained encoder, served by a local stand-in for the hub.

use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use serde_json::json;

use crate::run::finish;
use crate::tiny::{Bench, threads};

const WIDTH: usize = 8;

fn tokenizer() -> serde_json::Value {
    let letters = ('a'..='z').flat_map(|letter| [letter.to_string(), format!("##{letter}")]);
    let tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"].map(String::from).into_iter().chain(letters);
    let vocabulary: serde_json::Map<_, _> = tokens.zip((0..).map(|id| json!(id))).collect();
    json!({"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "BertPreTokenizer"}, "model": {"type": "WordPiece",
        "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100, "vocab": vocabulary}})
}

fn weights() -> Vec<u8> {
    let tables = [("word", 56), ("position", 256), ("token_type", 2)];
    let mut shapes =
        Vec::from(tables.map(|(name, rows)| (format!("embeddings.{name}_embeddings.weight"), vec![rows, WIDTH])));
    for part in [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
        "intermediate.dense",
        "output.dense",
    ] {
        shapes.push((format!("encoder.layer.0.{part}.weight"), vec![WIDTH, WIDTH]));
        shapes.push((format!("encoder.layer.0.{part}.bias"), vec![WIDTH]));
    }
    for norm in ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"] {
        shapes.extend(["gamma", "beta"].map(|part| (format!("{norm}.LayerNorm.{part}"), vec![WIDTH])));
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random =
        |shape: &[usize]| (0..shape.iter().product()).flat_map(|_| (rng.f32() - 0.5).to_le_bytes()).collect();
    let values: Vec<Vec<u8>> = shapes.iter().map(|(_, shape)| random(shape)).collect();
    let views = shapes
        .into_iter()
        .zip(&values)
        .map(|((name, shape), values)| (format!("bert.{name}"), TensorView::new(Dtype::F32, shape, values).unwrap()));
    safetensors::serialize(views, None).unwrap()
}

/// Its address, and a count of requests. The model `owner/cut` breaks off in its weights.
fn serve_hub() -> (String, Arc<AtomicUsize>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(AtomicUsize::new(0)));
    let counter = requests.clone();
    let config = json!({"model_type": "bert", "hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2,
        "intermediate_size": WIDTH, "vocab_size": 56, "max_position_embeddings": 256, "type_vocab_size": 2});
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            counter.fetch_add(1, Ordering::SeqCst);
            let path = head[0].split(' ').nth(1).unwrap();
            let (status, body) = match path.rsplit('/').next().unwrap() {
                _ if path.starts_with("/owner/absent/") => (404, Vec::new()),
                "config.json" => (200, config.to_string().into()),
                "tokenizer.json" => (200, tokenizer().to_string().into()),
                _ => (200, weights()),
            };
            let sent = if path == "/owner/cut/resolve/main/model.safetensors" { 100 } else { body.len() };
            write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len())
                .unwrap();
            stream.write_all(&body[..sent]).unwrap();
        }
    });
    (address, requests)
}

#[test]
fn a_hub_model_is_downloaded_once_and_becomes_the_encoder() {
    let (address, requests) = serve_hub();
    let bench = Bench::new(&threads(60, 1), "");
    let train = |out: &str, init: &str| {
        let mut command = bench.train_command(out, &["--init", init, "--epochs", "0"]);
        finish(command.env("HF_ENDPOINT", &address).env("THREADCAUSE_CACHE", bench.path("cache")), b"")
    };
    train("first", "owner/tiny").fails(0, &["Downloading model.safetensors"]);
    train("second", "owner/tiny").ok();
    train("third", &bench.path("cache/hub/owner/tiny")).ok();
    assert_eq!(requests.load(Ordering::SeqCst), 3);

    let (source, model) = (weights(), bench.read("first/model.safetensors"));
    let (source, model) = (SafeTensors::deserialize(&source).unwrap(), SafeTensors::deserialize(&model).unwrap());
    let parts = ["query", "key", "value"]
        .map(|part| source.tensor(&format!("bert.encoder.layer.0.attention.self.{part}.weight")).unwrap().data());
    assert!(model.tensor("encoder.0.qkv.weight").unwrap().data() == parts.concat());

    bench.write("recipe.toml", "vocabulary = 200");
    train("fitted", "owner/tiny").ok();
    assert!(String::from_utf8(bench.read("fitted/tokenizer.json")).unwrap().contains("\"replace\""));

    train("none", "owner/absent").fails(1, &["404", "check the model's name"]);
    train("none", "owner/cut").fails(1, &["broke off"]);
    assert!(!bench.has("cache/hub/owner/cut/model.safetensors"));
}
