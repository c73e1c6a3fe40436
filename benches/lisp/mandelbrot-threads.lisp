;;;; Two threads in the same hot loop, where shared counters would contend.

(defun escape-time (re im)
  (declare (double-float re im))
  (let ((x 0d0) (y 0d0))
    (declare (double-float x y))
    (dotimes (step 200 200)
      (when (> (+ (* x x) (* y y)) 4d0) (return step))
      (psetf x (+ (- (* x x) (* y y)) re)
             y (+ (* 2d0 x y) im)))))

(defun rows (first size)
  (loop for row from first below size by 2
        sum (loop for column below size
                  sum (escape-time (- (/ (* 3d0 column) size) 2d0) (- (/ (* 3d0 row) size) 1.5d0)))))

(let ((threads (loop for first below 2 collect (sb-thread:make-thread #'rows :arguments (list first 3000)))))
  (format t "~D~%" (reduce #'+ (mapcar #'sb-thread:join-thread threads))))
