"""SetFit's macro-F1 on the DL bug classification data set, by the number of examples a class.

It gets the same names and definitions as `train --label-set`, as further examples. Needs `pip install setfit`.
"""

import tempfile
from functools import cache

import torch
from datasets import Dataset
from few_examples import DEFINITIONS, Row, arguments, print_curve, read_rows
from setfit import SetFitModel, Trainer, TrainingArguments
from sklearn.metrics import f1_score

Example = tuple[str, str]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--steps", type=int, default=60, help="of 16 pairs; -1 for SetFit's whole epoch")
    parser.add_argument("--rate", type=float, default=1e-4, help="SetFit's own, 2e-5, is for a whole epoch")
    parser.add_argument("--tokens", type=int, default=128, help="of a text, while the encoder is tuned")
    args = parser.parse_args()
    # Each class needs two texts to make a pair.
    defined = [
        (text, label["name"])
        for label in read_rows(DEFINITIONS)
        for text in (label["definition"], f"This sentence is {label['name']}")
    ]

    @cache
    def trained(examples: tuple[Example, ...]) -> SetFitModel:
        model = SetFitModel.from_pretrained(args.model, device="cpu")
        whole_length, model.model_body.max_seq_length = model.model_body.max_seq_length, args.tokens
        texts, labels = map(list, zip(*examples, *defined))
        with tempfile.TemporaryDirectory() as scratch:
            settings = TrainingArguments(
                scratch, max_steps=args.steps, body_learning_rate=args.rate, save_strategy="no", report_to="none"
            )
            trainer = Trainer(model, settings, Dataset.from_dict({"text": texts, "label": labels}))
            with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
                trainer.train_embeddings(texts, labels)
            model.model_body.max_seq_length = whole_length
            trainer.train_classifier(texts, labels)
        return model

    def macro_f1(examples: list[Row], scored: list[Row]) -> float:
        model = trained(tuple((row["Text"], row["Label"]) for row in examples))
        guesses = model.predict([row["Text"] for row in scored])
        return f1_score([row["Label"] for row in scored], list(guesses), average="macro")

    print_curve(args, macro_f1)


if __name__ == "__main__":
    main()
