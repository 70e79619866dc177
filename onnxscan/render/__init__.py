"""Reports as text. Nothing here sees a model: only what a report holds."""
