"""The order of the stages, and the Prefect flows that run them."""
