//! fastText's lines, tables with no header, `gh issue view`, pasted Stack Exchange pages and notebooks.

use serde_json::{Value, json};

use crate::formats::{convert, convert_with, fixture, ids, texts};
use crate::run::{Ran, run};

fn text(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

fn examples(ran: &Ran) -> Vec<(Value, String)> {
    ran.json_lines().iter().map(|thread| (thread["labels"]["cause"].clone(), texts(thread).concat())).collect()
}

fn convert_named(name: &str, content: &str, flags: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    run(&[&["convert", path.to_str().unwrap()], flags].concat())
}

#[test]
fn labelled_lines_give_the_same_examples_in_every_layout() {
    let table = text("headerless.tsv");
    let rows = Vec::from_iter(table.lines().map(|line| line.split_once('\t').unwrap()));
    let expected = Vec::from_iter(rows.iter().map(|(label, text)| (json!(label), text.to_string())));
    for layout in [
        "__label__L T",
        "T __label__L",
        "__label__L , T",
        "__label__L\tT\n",
        "L\tT",
        "T\tL",
        "\"T\",L",
        "N,L,\"T\"",
        "L;T",
    ] {
        let line = |(number, (label, text)): (usize, &(&str, &str))| {
            layout.replace('N', &number.to_string()).replace('L', label).replacen('T', text, 1) + "\n"
        };
        assert_eq!(examples(&convert(String::from_iter(rows.iter().enumerate().map(line))).ok()), expected, "{layout}");
    }
    for name in ["fasttext.txt.xz", "headerless.tsv.bz2", "labels.zip"] {
        assert_eq!(examples(&convert(fixture(name)).ok()), expected, "{name}");
    }
    let several =
        convert("__label__cuda __label__crash It stops\nIt hangs\n__label__cuda It fails\n").ok().json_lines();
    assert_eq!(
        (&several[0]["several_labels"]["labels"], texts(&several[1])),
        (&json!(["cuda", "crash"]), vec!["It hangs"])
    );
}

#[test]
fn where_a_table_has_no_header_the_options_that_are_suggested_work() {
    let posts = "1\tThe loss turns to NaN\n1\tLower the learning rate then\n2\tIt runs out of memory\n";
    convert_named("a.tsv", posts, &[]).fails(1, &["no header", "--label-column 1", "--thread-column 1"]);
    assert_eq!(ids(&convert_named("a.tsv", posts, &["--thread-column", "1"]).ok()), ["1", "2"]);
    assert_eq!(examples(&convert_named("a.tsv", posts, &["--label-column", "1"]).ok())[2].0, "2");
    let pairs = "The loss turns to NaN,It does so after ten steps\nIt runs out of memory,The card has only 8 GB\n";
    convert_named("a.csv", pairs, &[]).fails(1, &["no header", "--text-column 2"]);
    assert_eq!(examples(&convert_with(&["--text-column", "2"], pairs).ok())[0].1, "It does so after ten steps");
    let lines = "The loss turns to NaN\nIt runs out of memory, as ever\n";
    assert_eq!(ids(&convert_named("a.csv", lines, &[]).fails(0, &["no header"])), ["a.csv#1", "a.csv#2"]);
    let headed = format!("Grievance\n{lines}");
    convert_named("a.csv", &headed, &[]).fails(1, &["--text-column: Grievance"]);
    let survey = format!("label\tWhat went wrong with your run this time?\n{}", text("headerless.tsv"));
    assert_eq!(
        convert_named("a.tsv", &survey, &["--text-column", "What went wrong with your run this time?"])
            .ok()
            .json_lines()
            .len(),
        6
    );
    convert_named("a.tsv", &survey, &[]).fails(1, &["--text-column: label, What went wrong"]);
}

#[test]
fn logs_and_prose_that_resemble_these_stay_one_post() {
    for input in [
        "INFO\tloading the model from disk\nWARN\tthe cache is not used\nINFO\tmoving the model to cuda\nERROR\tthe card is out of memory\n",
        &"rank0\tloading the model from disk\nrank1\tloading the model from disk\n".repeat(3),
        &"Well, it stops after ten steps\nSo, I lowered the batch size\n".repeat(3),
        "1\timport torch as the first\n2\tmodel = Net() on the card\n3\tloss = model(x) and so on\n4\tloss.backward() is the last\n",
        "My file has lines like\n__label__a some text\n__label__b more text\nand training stops\n",
        "__label__a is what it predicts\nTraceback (most recent call last):\nValueError: no such label\n",
        "I ran it and got\ntitle:\tA\nstate:\tOPEN\n--\nand then it stopped\n",
        "I\nasked yesterday\nand nobody knew why it stops\n",
    ] {
        assert_eq!(texts(&convert(input).ok().json()), [input.trim_end()]);
    }
}

#[test]
fn gh_issue_view_is_read_from_a_pipe_and_from_a_terminal() {
    let piped = text("gh-issue-view.txt");
    let thread = convert(&piped).ok().json();
    assert_eq!((&thread["id"], &thread["title"]), (&json!("1"), &json!("Out of memory on the first step")));
    assert_eq!(
        (texts(&thread).len(), texts(&thread)[2], &thread["posts"][2]["author"]),
        (3, "Batch 32 works, thanks.", &json!("mira"))
    );
    assert_eq!(ids(&convert(piped.clone() + &piped.replace("number:\t1", "number:\t2")).ok()), ["1", "2"]);
    let (issue, comments) = piped.split_at(piped.find("author:\ttomas").unwrap());
    assert_eq!(convert(issue).fails(0, &["only 1 of 3"]).json()["complete"], false);
    convert(comments).fails(1, &["comments without the issue", "--json"]);

    let drawn = text("gh-issue-terminal.txt").replace("helper2 (Member)", "\x1b[1mhelper2 (Member)\x1b[0m");
    let thread = convert(&drawn).fails(0, &[]).json();
    assert_eq!(
        (&thread["id"], &thread["title"], &thread["complete"]),
        (&json!("71"), &json!("Memory grows every step"), &json!(true))
    );
    let question = "My café model dies after 40 steps:\n\n  total += step(batch)";
    assert_eq!(texts(&thread), [question, "Adding the loss keeps its graph.", "That fixed it, thanks."]);
    let (start, end) = (drawn.find("\x1b[1m").unwrap(), drawn.find("asker1 • Mar").unwrap());
    let preview = format!("{}———————— Not showing 2 comments ————————\n\n{}", &drawn[..start], &drawn[end..]);
    assert_eq!(texts(&convert(preview).fails(0, &["only 2 of 4"]).json()), [question, "That fixed it, thanks."]);
}

#[test]
fn a_pasted_stack_page_has_its_answers_and_comments_in_order_of_time() {
    let page = text("pasted-stack.txt");
    let thread = convert(&page).ok().json();
    let expected = [
        "My café model dies after 40 steps:\n\ntotal += step(batch)",
        "Which card is it – an old one?",
        "Adding the loss keeps its graph – use loss.item().",
        "That fixed it, thanks.",
        "Buy a larger card.",
    ];
    assert_eq!(texts(&thread), expected);
    let authors =
        Vec::from_iter(thread["posts"].as_array().unwrap().iter().map(|post| post["author"].as_str().unwrap()));
    assert_eq!(authors, ["asker1", "helper3", "helper2", "asker1", "helper4"]);
    assert_eq!(
        (&thread["title"], &thread["accepted_post"]),
        (&json!("Memory grows every step & then runs out"), &json!(3))
    );
    let unsigned = &page[..page.find("Buy a larger card.").unwrap() + 18];
    assert_eq!(texts(&convert(unsigned).ok().json()), expected);
    let unknown = page.replace("Your Answer", "asker1\nIt works now.\nYour Answer");
    assert_eq!(texts(&convert(unknown).ok().json())[5], "asker1\nIt works now.");
    convert(page.replace("2 Answers", "3 Answers")).fails(0, &["only 5 of 6"]);
}

fn notebook(outputs: &[Value]) -> String {
    let cell = |outputs: &Value| json!({"cell_type": "code", "source": ["x = 1\n", "f(x)"], "outputs": outputs});
    serde_json::to_string_pretty(&json!({"cells": Vec::from_iter(outputs.iter().map(cell)), "nbformat": 4})).unwrap()
}

#[test]
fn a_notebook_gives_its_failing_cells() {
    let expected = "```\nhead(x)\n```\n\nRuntimeError: mat1 and mat2 shapes cannot be multiplied (16x800 and 400x10)";
    assert_eq!(texts(&convert(fixture("error.ipynb")).ok().json()), [expected]);
    let stream = |name: &str, text: &str| json!([{"output_type": "stream", "name": name, "text": text}]);
    let error = |name: &str| json!([{"output_type": "error", "ename": name, "evalue": "bad", "traceback": []}]);
    let (fine, warned) = (stream("stdout", "done\n"), stream("stderr", "UserWarning: slow\n"));
    let script = stream("stdout", "Traceback (most recent call last):\nKeyError: 'a'\n");
    let ran =
        convert(notebook(&[fine.clone(), warned.clone(), error("ValueError"), error("KeyboardInterrupt"), script]))
            .ok();
    assert_eq!(ids(&ran), ["stdin#cell3", "stdin#cell5"]);
    assert_eq!(texts(&ran.json_lines()[0]), ["```\nx = 1\nf(x)\n```\n\nValueError: bad"]);
    assert_eq!(ids(&convert(notebook(&[fine.clone(), warned])).fails(0, &["standard error"])), ["stdin#cell2"]);
    convert(notebook(&[fine])).fails(1, &["no cell of the notebook shows an error"]);
    let image = json!([{"output_type": "display_data", "data": {"image/png": "IMAGE"}}]);
    let large = notebook(&[image.clone(), image, error("ValueError")]).replace("IMAGE", &"A".repeat(33 << 20));
    assert_eq!(ids(&convert(large).ok()), ["stdin#cell3"]);
}
