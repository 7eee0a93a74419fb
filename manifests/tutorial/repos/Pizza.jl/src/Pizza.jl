module Pizza

using Shapes

slice(diameter, slices) = area(diameter / 2) / slices

end
