"""A field's vegetation, stems and plants."""
