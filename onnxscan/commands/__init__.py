"""One public function for each command, and FlopMeter."""
