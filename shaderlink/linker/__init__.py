"""Takes DXIL containers and gives others: passes with their guard, links and descriptions."""
