"""The page: Gradio and Plotly only."""
