"""The least that a Gradio page can do: a button whose handler returns a new text."""

import itertools
import sys

import gradio as gr

if __name__ == "__main__":
    numbers = itertools.count()
    with gr.Blocks(analytics_enabled=False) as app:
        button, answer = gr.Button(elem_id="go"), gr.HTML(elem_id="answer")
        button.click(lambda: str(next(numbers)), None, answer, show_progress="hidden")
    app.launch(server_port=int(sys.argv[-1]), ssr_mode=False, run_history=False, quiet=True)
