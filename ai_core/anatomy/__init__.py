"""From a volume to a labelled coronary tree."""
