running && leads
