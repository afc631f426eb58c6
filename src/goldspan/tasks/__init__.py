"""The five stages of an evaluation, in reading order: load_golds, upsert_dataset, run_experiment, score, push."""
