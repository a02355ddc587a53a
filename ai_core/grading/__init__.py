"""From straightened vessels to one grade per segment."""
