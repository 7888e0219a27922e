//! Spreadsheets and other tables.

use serde_json::json;

use crate::formats::{convert, convert_with, fixture, ids, texts};

#[test]
fn text_and_labels_are_enough() {
    let threads = convert("TEXT,Label,Split,labels\nno device,gpu,dev,bug\n\"a, b\",7,test,\n").ok().json_lines();
    assert_eq!(texts(&threads[1]), ["a, b"]);
    assert_eq!(json!([threads[0]["labels"]["cause"], threads[1]["labels"]["cause"]]), json!(["gpu", "7"]));
    assert_eq!(json!([threads[0]["Split"], threads[0]["source_labels"]]), json!(["dev", "bug"]));
    for file in ["posts.csv", "posts.parquet", "records.parquet"] {
        let labels = json!({"cause": "memory_retention", "status": "resolved", "fix": 2});
        assert_eq!(convert(fixture(file)).ok().json()["labels"], labels, "{file}");
    }
}

#[test]
fn a_spreadsheets_habits_give_the_clean_result() {
    let clean = convert("id,text,label\n1,no device,gpu\n2,\"a\nb\",api\n").ok().stdout;
    for messy in [
        "id;text;label\r\n1;no device;gpu\r\n2;\"a\r\nb\";api\r\n",
        "id\ttext\tlabel\n1\tno device\tgpu\n2\t\"a\nb\"\tapi",
        "```csv\nid, text, label\n1.0, no device, gpu\n2.0,\"a\nb\", api\n```\n",
        "sep=;\nid;text;label\n1;no device;gpu\n;;\n\n2;\"a\nb\";api\n;;\n",
        "Support export, March,\n,,\n ID , Text , Label \n1,no device,gpu\n2,\"a\nb\",api\n",
        "id,text,label,,\n1,no device,gpu,,\nid,text,label,,\n2,\"a\nb\",api,,\n",
    ] {
        assert_eq!(convert(messy).ok().stdout, clean, "{messy}");
    }
}

#[test]
fn cells_are_read_as_they_were_meant() {
    let thread = convert("text,label,status,fix,date\n'=a,N/A,Resolved.,2.0,45365\n").ok().json();
    assert_eq!(thread["labels"], json!({"cause": null, "status": "resolved", "fix": 2}));
    assert_eq!((texts(&thread), thread["created_at"].as_str()), (vec!["=a"], Some("2024-03-14")));
}

#[test]
fn flags_name_the_columns() {
    let table = "Case,Gist,Who,Words,Kind\n9,Hang,a,it hangs,nccl\n4,Leak,b,it leaks,memory\n9,,c,set a timeout,\n";
    convert(table).fails(1, &["--text-column", "Case, Gist, Who, Words, Kind"]);
    let flags = "--text-column words --title-column Gist --thread-column Case --author-column Who --label-column Kind";
    let ran = convert_with(&flags.split(' ').collect::<Vec<_>>(), table).ok();
    assert_eq!(ids(&ran), ["9", "4"]);
    let thread = &ran.json_lines()[0];
    assert_eq!(texts(thread), ["it hangs", "set a timeout"]);
    let found = json!([thread["title"], thread["posts"][1]["author"], thread["labels"]["cause"]]);
    assert_eq!(found, json!(["Hang", "c", "nccl"]));
    convert_with(&["--text-column", "Words", "--label-column", "Sort"], table).fails(1, &["no column Sort"]);
}

#[test]
fn rows_join_by_number_parent_or_answer() {
    for table in [
        "id,post_number,text\n5,2,reply\n5,1,question\n",
        "thread_id,date,text\n5,2024-02-02,reply\n5,2024-02-01,question\n",
        "Id,ParentId,Body\n6,5,<p>reply</p>\n5,,<p>question</p>\n",
        "id,question,answer\n5,question,reply\n",
        "{\"thread_id\":5,\"text\":\"question\"}\n{\"thread_id\":5,\"text\":\"reply\"}\n",
        "id,posts\n5,\"[{\"\"text\"\":\"\"question\"\"},{\"\"text\"\":\"\"reply\"\"}]\"\n",
    ] {
        let thread = convert(table).ok().json();
        assert_eq!((thread["id"].as_str(), texts(&thread)), (Some("5"), vec!["question", "reply"]), "{table}");
    }
}

#[test]
fn what_is_ambiguous_is_named() {
    convert("id,text\n1,a\n2,b\n").fails(0, &["no column groups", "--thread-column"]);
    convert("body,text\na,b\n").fails(0, &["text was read rather than body"]);
    convert("text,text,label\na,b,c\n").fails(1, &["two columns are named text"]);
    convert("thread,text,label\n1,a,x\n1,b,y\n").fails(0, &["both x and y"]);
    let threads =
        convert("date,text\n01/02/2024,a\n25/02/2024 3:04 PM,b\n").fails(0, &["line 2", "01/02/2024"]).json_lines();
    assert_eq!(json!([threads[0]["created_at"], threads[1]["created_at"]]), json!([null, "2024-02-25T15:04:00"]));
}

#[test]
fn a_broken_row_is_named_and_the_others_kept() {
    let ran = convert("id,text,label\n1,a,x\n\n2,b, c,y\n3,d,z\n4,\"cut o")
        .fails(1, &["line 4: has 4 cells", "line 6: a quote"]);
    assert_eq!(ids(&ran), ["1", "3"]);
    convert("thread,text\n1,a\n1,\"cut o").fails(1, &["thread 1: posts may be missing"]);
    assert_eq!(ids(&convert("id,text,label\r\n1,a,x\r\n2,cut o").fails(1, &["line 3", "cut off"])), ["1"]);
}

#[test]
fn a_viewers_table_has_cells_of_many_lines() {
    let table = "id\nstringlengths 3\n8\n| text\nstringlengths 1\n9k\n|\n|---|---|\n\
                 r1 | It shows\n| 0 python 5MiB |\nand hangs |\nr2 | Solved by helper2 in post #2\nRestart it |\nFooter";
    let threads = convert(table).ok().json_lines();
    assert_eq!(
        threads.iter().flat_map(texts).collect::<Vec<_>>(),
        ["It shows\n| 0 python 5MiB |\nand hangs", "Restart it"]
    );
}
